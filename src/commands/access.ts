/** Letting people and groups in. */
import { type Call, type Command, Refusal } from "./command.ts";

export const allow: Command = {
  name: "allow",
  usage: "@PERSON",
  ownerOnly: true,
  settlesCard: true,
  run: (call) =>
    change(call, ({ id, name }) => {
      const { access, config, conversation, words } = call;
      access.grant(id, true);
      return [
        id === conversation.chatId ? words.groupLetIn : words.letIn(name),
        config.model && config.deployment.type === "local_native" && words.noSandboxForThem,
        config.model && config.memory_scope === "shared" && words.sharedMemoryForThem,
      ]
        .filter(Boolean)
        .join(" ");
    }),
};

export const revoke: Command = {
  name: "revoke",
  usage: "@PERSON",
  ownerOnly: true,
  run: (call) =>
    change(call, ({ id, name }) => {
      const { access, words, store, lanes } = call;
      if (access.isOwner(id)) {
        access.askAgain(id);
        return words.cannotRevokeOwner;
      }
      access.grant(id, false);
      for (const entry of store.inbox.inState("running")) {
        if (!access.isLetIn(entry.message.senderId, entry.message.chatId)) void lanes.stop(entry, "stopped");
      }
      const stillIn = id.startsWith("ou_") && access.granted().some((other) => other.startsWith("oc_"));
      return stillIn ? `${words.revoked(name)} ${words.stillInGroup}` : words.revoked(name);
    }),
};

export const ignore: Command = {
  name: "ignore",
  ownerOnly: true,
  settlesCard: true,
  run: (call) =>
    change(call, ({ id }) => {
      call.store.facts.set(`ignored:${id}`, true);
      return call.words.ignored;
    }),
};

function change(
  { access, args, message, conversation, words }: Call,
  apply: (whom: { id: string; name: string }) => string,
): string {
  const thisGroup = /^(group|本群)$/i.test(args) && conversation.chatType === "group";
  const ids = thisGroup ? [conversation.chatId] : (args.match(/(?<!\S)o[uc]_[\w-]+/g) ?? []);
  const named = [...(message?.mentions ?? []), ...ids.map((id) => ({ id, name: id }))];
  if (named.length > 0) return named.map(apply).join("\n\n");
  const granted = (prefix: string) => access.granted().filter((id) => id.startsWith(prefix));
  const list = words.accessList(granted("ou_"), granted("oc_"));
  if (args) throw new Refusal(list);
  return list;
}
