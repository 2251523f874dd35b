import { posix, win32 } from "node:path";
import { type Command, Refusal, requireIdle } from "./command.ts";

export const cd: Command = {
  name: "cd",
  usage: "[PATH]",
  ownerOnly: true,
  async run(call) {
    const { store, roster, conversation, assignment, words } = call;
    const typed = call.args.replace(/^(["'“])(.*)["'”]$/, "$2");
    if (!typed) return words.inFolder(code(assignment.workspace));
    requireIdle(call);
    if (typed === "-") {
      store.conversations.setFolder(conversation.key, undefined);
      return words.movedTo(code(roster.assign({ ...conversation, folder: undefined }).workspace));
    }

    const { deployment, workspace } = assignment;
    const paths = workspace.startsWith("/") ? posix : win32;
    const folder = paths.resolve(workspace, typed.startsWith("~") ? deployment.expand(typed) : typed);
    await deployment.files.list(folder, 1).catch(() => Promise.reject(new Refusal(words.noSuchFolder(code(folder)))));
    requireIdle(call);
    store.conversations.setFolder(conversation.key, folder);
    return conversation.chatType === "group"
      ? `${words.movedTo(code(folder))} ${words.sharedFolder}`
      : words.movedTo(code(folder));
  },
};

const code = (path: string) => `\`${path}\``;
