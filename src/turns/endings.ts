/** What a reply says when its turn did not reach an answer. */
import { AgentFailure, CutShort } from "../agents/agent.ts";
import { messageOf } from "../errors.ts";
import type { Ending } from "../reply/state.ts";
import type { Words } from "../words/words.ts";

export type StopReason = "stopped" | "recalled" | "steered" | "timeout" | "shutdown";

export function stopEnding(
  reason: StopReason,
  turnId: number,
  limit: { seconds: number; toolCalls: number },
  words: Words,
): Ending {
  switch (reason) {
    case "stopped":
      return { statement: `⏹ ${words.stopped}` };
    case "recalled":
      return { statement: `⏹ ${words.recalled}` };
    case "steered":
      return { statement: `↪ ${words.steeredAway}` };
    case "timeout":
      return resumable(words.timedOut(limit.seconds, limit.toolCalls), turnId, words);
    case "shutdown":
      return resumable(words.shutDown, turnId, words);
  }
}

/** For work that was cut short. Starting over could repeat what was done, so it offers to continue. */
export function resumable(statement: string, turnId: number, words: Words): Ending {
  return {
    statement: `⚠️ ${statement}`,
    buttons: [{ label: words.continue, command: `/continue ${turnId}`, style: "primary" }],
  };
}

export function failureEnding(error: unknown, turnId: number, words: Words): Ending {
  if (error instanceof CutShort) return resumable(error.message, turnId, words);
  const statement = error instanceof AgentFailure ? error.message : words.failed(messageOf(error));
  return {
    statement: `⚠️ ${statement}`,
    buttons: [{ label: words.retry, command: `/retry ${turnId}`, style: "primary" }],
  };
}
