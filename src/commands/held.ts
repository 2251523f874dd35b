/** The answers to "this was sent hours ago; run it?". */
import { type Call, type Command, Refusal, turnNamed } from "./command.ts";

export const run: Command = {
  name: "run",
  takesTurn: true,
  settlesCard: true,
  run(call) {
    call.dispatch(held(call));
    return call.words.started;
  },
};

export const skip: Command = {
  name: "skip",
  takesTurn: true,
  settlesCard: true,
  run(call) {
    call.store.inbox.setState(held(call).id, "done");
    return call.words.cancelled;
  },
};

function held(call: Call) {
  const entry = turnNamed(call);
  if (entry.state !== "held") throw new Refusal(call.words.expired);
  return entry;
}
