import { messageOf } from "../errors.ts";
import { findAttachment } from "../turns/attachments.ts";
import { readForChat } from "../turns/results.ts";
import { type Command, Refusal } from "./command.ts";

export const get: Command = {
  name: "get",
  usage: "PATH",
  async run({ access, assignment, conversation, personId, words, args }) {
    // A folder of the owner's is open only to those who could have its agent read it anyway.
    if (conversation.folder && !access.mayUseAgent(personId, assignment.name)) throw new Refusal(words.ownerOnly);
    // Lark makes a link of a name such as notes.md.
    const path = args.replace(/\[([^\]]*)\]\([^)]*\)/g, "$1").replace(/^["'`“](.*)["'`”]$/, "$1");
    if (!path) throw new Refusal(words.usage("/get PATH"));
    const file = await readForChat(assignment.files, await findAttachment(assignment.files, path), words).catch(
      (error) => Promise.reject(new Refusal(messageOf(error))),
    );
    return { view: { text: "" }, files: [file] };
  },
};
