import { type Command, Refusal, turnNamed } from "./command.ts";

export const stop: Command = {
  name: "stop",
  async run(call) {
    const { store, access, lanes, conversation, personId, words, args, message } = call;
    if (/^#?\d+$/.test(args)) {
      const entry = turnNamed(call);
      if (entry.state === "done") throw new Refusal(words.expired);
      const left = entry.state === "running" ? store.inbox.count("waiting", conversation.key) : 0;
      await lanes.stop(entry, "stopped");
      return left > 0 ? `${words.stopped} ${words.stillWaiting(left)}` : words.stopped;
    }

    // A /stop that is found late must not hit what was asked after it.
    const [current, ...queued] = store.inbox.unfinished(conversation.key, message?.sentAt);
    if (!current) return words.nothingRunning;
    const dropped = /^(all|全部)$/i.test(args)
      ? queued.filter((entry) => access.mayControl(personId, entry.message))
      : [];
    const mayStop = access.mayControl(personId, current.message);
    if (!mayStop && dropped.length === 0) throw new Refusal(words.askerOnly);

    await Promise.all([...dropped, ...(mayStop ? [current] : [])].map((entry) => lanes.stop(entry, "stopped")));
    const left = queued.length - dropped.length;
    return [
      mayStop && words.stopped,
      dropped.length > 0 && words.droppedWaiting(dropped.length),
      left > 0 && words.stillWaiting(left),
    ]
      .filter(Boolean)
      .join(" ");
  },
};
