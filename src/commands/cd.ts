import { posix, win32 } from "node:path";
import { betweenTurns, type Call, type Command, Refusal } from "./command.ts";

export const cd: Command = {
  name: "cd",
  usage: "[PATH]",
  ownerOnly: true,
  run(call) {
    const { store, roster, conversation, assignment, words } = call;
    const typed = call.args.replace(/^(["'“])(.*)["'”]$/, "$2");
    if (!typed) return words.inFolder(code(assignment.workspace));
    return betweenTurns(call, async () => {
      const folder = typed === "-" ? undefined : await existingFolder(typed, call);
      store.conversations.setFolder(conversation.key, folder);
      const moved = words.movedTo(code(roster.assign({ ...conversation, folder }).workspace));
      return folder && conversation.chatType === "group" ? `${moved} ${words.sharedFolder}` : moved;
    });
  },
};

async function existingFolder(typed: string, { assignment: { deployment, workspace }, words }: Call): Promise<string> {
  const paths = workspace.startsWith("/") ? posix : win32;
  const folder = paths.resolve(workspace, typed.startsWith("~") ? deployment.expand(typed) : typed);
  await deployment.files.list(folder, 1).catch(() => Promise.reject(new Refusal(words.noSuchFolder(code(folder)))));
  return folder;
}

const code = (path: string) => `\`${path}\``;
