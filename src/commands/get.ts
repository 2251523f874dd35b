import { messageOf } from "../errors.ts";
import { readForChat } from "../turns/results.ts";
import { type Command, Refusal } from "./command.ts";

export const get: Command = {
  name: "get",
  usage: "PATH",
  async run({ assignment, words, args }) {
    // Lark makes a link of a name such as notes.md.
    const path = args.replace(/\[([^\]]*)\]\([^)]*\)/g, "$1").replace(/^["'`“](.*)["'`”]$/, "$1");
    if (!path) throw new Refusal(words.usage("/get PATH"));
    const file = await readForChat(assignment.files, path, words).catch((error) =>
      Promise.reject(new Refusal(messageOf(error))),
    );
    return { view: { text: "" }, files: [file] };
  },
};
