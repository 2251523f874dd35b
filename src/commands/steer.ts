import { type Command, Refusal } from "./command.ts";

/** The words are stored as a message of their own. The running turn takes it, or else it runs next. */
export const steer: Command = {
  name: "steer",
  usage: "TEXT",
  run({ store, access, lanes, conversation, personId, words, args, message }) {
    if (!args || !message) throw new Refusal(words.usage("/steer TEXT"));
    const [running] = store.inbox.inState("running", conversation.key);
    if (running && !access.mayControl(personId, running.message)) throw new Refusal(words.askerOnly);
    const id = `steer:${message.id}`;
    if (store.inbox.byMessageId(id)) return undefined;

    const entry = store.durably(() =>
      store.inbox.add({ ...message, id, originId: message.id, text: args }, "waiting", running),
    );
    if (running) lanes.turnIn(conversation.key)?.noteSteering();
    else lanes.admit(entry);
    return undefined;
  },
};
