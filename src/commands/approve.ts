import type { Decision } from "../agents/agent.ts";
import type { Message } from "../chat.ts";
import type { Approvals } from "../turns/approvals.ts";
import { type Command, Refusal } from "./command.ts";

const SPELLINGS: Record<Decision, string[]> = {
  allow: ["allow", "yes", "y", "approve", "允许", "同意", "批准"],
  always: ["always", "始终允许", "总是允许", "总是"],
  deny: ["deny", "no", "n", "reject", "拒绝", "不允许", "不同意"],
};

const VAGUE = ["yes", "y", "no", "n", "同意", "不同意"];

/** The open questions that a message of this one word would answer. */
export function answeredBy(word: string, message: Message, approvals: Approvals): string[] {
  return decisionIn(word) ? approvals.answerableBy(message, VAGUE.includes(word)) : [];
}

function decisionIn(word: string): Decision | undefined {
  return (["allow", "always", "deny"] as const).find((decision) => SPELLINGS[decision].includes(word.toLowerCase()));
}

/** `/approve ID DECISION`; or the decision alone, when only one question is open here. */
export const approve: Command = {
  name: "approve",
  run({ approvals, personId, message, words, args }) {
    const [word = "", named] = args.split(/\s+/).reverse();
    const decision = decisionIn(word);
    const [id, ...others] = named || !message ? [named] : answeredBy(word, message, approvals);
    if (!id) throw new Refusal(words.expired);
    if (!decision || others.length > 0)
      throw new Refusal(words.usage([id, ...others].map((open) => `/approve ${open} allow`).join(" · ")));
    const result = approvals.answer(id, personId, decision);
    if (result !== "taken") throw new Refusal(words[result]);
    return words.decided(decision);
  },
};
