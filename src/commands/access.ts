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
      if (!access.granted().includes(id)) {
        access.askAgain(id);
        return words.wasNotLetIn(name);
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
    change(call, ({ id, name }) => {
      call.store.facts.set(`ignored:${id}`, true);
      return call.words.ignored(name);
    }),
};

function change(call: Call, apply: (whom: { id: string; name: string }) => string): string {
  const { store, access, args, message, conversation, words } = call;
  const mentions = message?.mentions ?? [];
  for (const { id, name } of mentions) store.facts.set(`name:${id}`, name);
  const nameOf = (id: string) => store.facts.get(`name:${id}`) ?? id;

  const thisGroup = /^(group|本群)$/i.test(args) && conversation.chatType === "group";
  const typed = thisGroup ? [conversation.chatId] : (args.match(/(?<!\S)o[uc]_[\w-]+/g) ?? []);
  const named = [...mentions.map(({ id }) => id), ...typed];
  if (named.length > 0) return named.map((id) => apply({ id, name: nameOf(id) })).join("\n\n");

  const granted = (prefix: string) =>
    access
      .granted()
      .flatMap((id) => (!id.startsWith(prefix) ? [] : nameOf(id) === id ? [id] : [`${nameOf(id)} (${id})`]));
  const list = words.accessList(granted("ou_"), granted("oc_"));
  if (args) throw new Refusal(`${words.nobodyNamed}\n\n${list}`);
  return list;
}
