/** A turn's events fold into a state, and the state is shown as a view. Both steps are pure. */
import type { AgentEvent, Question } from "../agents/agent.ts";
import type { Button } from "../chat.ts";
import type { View } from "../store/replies.ts";
import { fenced, oneLine, shorten } from "../text.ts";
import type { Words } from "../words/words.ts";

type Step = { id: string; title: string; state: "running" | "ok" | "failed" };
type Plan = Extract<AgentEvent, { type: "plan" }>["items"];

export type ReplyState = {
  text: string;
  /** The latest steps. `toolCalls` counts them all. */
  steps: readonly Step[];
  toolCalls: number;
  plan: Plan;
  tokens: number;
  notes: readonly string[];
};

export const EMPTY: ReplyState = { text: "", steps: [], toolCalls: 0, plan: [], tokens: 0, notes: [] };

const KEPT_STEPS = 20;
const SHOWN_CODE = 3000;
const STEP_MARKS = { running: "◦", ok: "✓", failed: "✗" };
const PLAN_MARKS = { todo: "☐", doing: "▶", done: "☑" };

export function advance(state: ReplyState, event: AgentEvent): ReplyState {
  switch (event.type) {
    case "text":
      return { ...state, text: event.text };
    case "tool_started": {
      const step: Step = { id: event.id, title: event.title, state: "running" };
      return { ...state, steps: [...state.steps.slice(1 - KEPT_STEPS), step], toolCalls: state.toolCalls + 1 };
    }
    case "tool_changed": {
      const index = state.steps.findLastIndex((step) => step.id === event.id);
      const changed = (step: Step) => ({ ...step, title: event.title ?? step.title, state: event.state ?? step.state });
      return { ...state, steps: state.steps.map((step, at) => (at === index ? changed(step) : step)) };
    }
    case "plan":
      return { ...state, plan: event.items };
    case "usage":
      return { ...state, tokens: state.tokens + event.tokens };
    case "note":
      return state.notes.includes(event.text) ? state : { ...state, notes: [...state.notes, event.text] };
  }
}

export function waitingView(turnId: number, words: Words): View {
  return { text: "", footer: `⏳ ${words.waiting}`, buttons: [stopButton(turnId, words)] };
}

export function workingView(state: ReplyState, turnId: number, words: Words): View {
  const running = state.steps.findLast((step) => step.state === "running");
  const earlier = state.steps.filter((step) => step !== running);
  return {
    text: state.text,
    steps: folded(earlier, state.toolCalls - (running ? 1 : 0), words),
    notes: [...planLines(state.plan), ...state.notes],
    footer: running ? `🔧 ${oneLine(running.title, 160)}` : `💭 ${words.working}`,
    buttons: [stopButton(turnId, words)],
  };
}

/** A request for approval, to lay over a working view or to send by itself. */
export function questionView(question: Question, questionId: string, words: Words): Omit<View, "text"> {
  const { text = "", language } = question.code ?? {};
  const hidden = text.length > SHOWN_CODE ? `\n\n${words.notShown(text.length - SHOWN_CODE)}` : "";
  const button = (decision: "allow" | "always" | "deny", style?: Button["style"]): Button => ({
    label: words[decision],
    command: `/approve ${questionId} ${decision}`,
    typed: words[decision].toLowerCase(),
    style,
  });
  return {
    statement: `🔐 ${question.title}`,
    detail: text ? fenced(shorten(text, SHOWN_CODE), language) + hidden : undefined,
    footer: words.awaitingApproval,
    buttons: [
      button("allow", "primary"),
      ...(question.offerAlways ? [button("always")] : []),
      button("deny", "danger"),
    ],
  };
}

export type Ending = { answer?: string; statement?: string; buttons?: Button[] };

export function finalView(state: ReplyState, ending: Ending, elapsedMs: number, words: Words): View {
  const { toolCalls, tokens } = state;
  const costs = [
    `⏱ ${duration(elapsedMs)}`,
    tokens > 0 && `${compact(tokens)} tokens`,
    toolCalls > 0 && words.toolCalls(toolCalls),
  ];
  return {
    text: ending.answer ?? state.text,
    steps: folded(state.steps, toolCalls, words),
    notes: [...planLines(state.plan), ...state.notes],
    statement: ending.statement,
    footer: costs.filter(Boolean).join(" · "),
    buttons: ending.buttons,
  };
}

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${(ms / 1000).toFixed(1)}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function compact(n: number): string {
  return n < 1000 ? String(n) : n < 999_950 ? `${(n / 1000).toFixed(1)}k` : `${(n / 1e6).toFixed(1)}M`;
}

export function stopButton(turnId: number, words: Words): Button {
  return { label: words.stop, command: `/stop ${turnId}`, typed: "/stop" };
}

function folded(steps: readonly Step[], total: number, words: Words): View["steps"] {
  if (steps.length === 0) return undefined;
  const lines = steps.map((step) => `${STEP_MARKS[step.state]} ${oneLine(step.title, 80)}`);
  return {
    title: words.steps(total),
    lines: total > steps.length ? [words.earlierSteps(total - steps.length), ...lines] : lines,
  };
}

function planLines(plan: Plan): string[] {
  return plan.slice(0, 12).map((item) => `${PLAN_MARKS[item.state]} ${oneLine(item.title, 80)}`);
}
