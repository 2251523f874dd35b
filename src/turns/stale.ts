/** A message that is more than an hour old may no longer be meant, so the chat is asked before it runs. */
import type { Message } from "../chat.ts";
import { HOUR } from "../clock.ts";
import type { Entry } from "../store/inbox.ts";
import type { View } from "../store/replies.ts";
import { oneLine } from "../text.ts";
import type { Words } from "../words/words.ts";

/** After a long absence, only this many are asked about one by one. */
const ASKED_SINGLY = 5;

export function isStale({ sentAt, scheduled }: Message, now: number): boolean {
  return now - sentAt > HOUR && !scheduled;
}

/** For one that has only now been seen. `found` counts its sender's that were just found there, itself included. */
export function lateView({ id, message }: Entry, found: number, now: number, words: Words): View | undefined {
  if (found > ASKED_SINGLY + 1) return undefined;
  const single = found <= ASKED_SINGLY;
  const which = single ? id : "all";
  return {
    text: "",
    statement: single
      ? words.stale(hoursSince(message, now), oneLine(message.text || `[${message.type}]`, 200))
      : words.moreStale,
    buttons: [
      { label: single ? words.run : words.runAll, command: `/run ${which}`, style: "primary" },
      { label: single ? words.skip : words.skipAll, command: `/skip ${which}` },
    ],
  };
}

/** For one that was waiting when larkline last stopped. It takes the place of its bubble. */
export function leftWaitingView({ id, message }: Entry, now: number, words: Words): View {
  return {
    text: "",
    statement: `⚠️ ${words.leftWaiting(hoursSince(message, now))}`,
    buttons: [{ label: words.run, command: `/retry ${id}`, style: "primary" }],
  };
}

function hoursSince({ sentAt }: Message, now: number): number {
  return Math.floor((now - sentAt) / HOUR);
}
