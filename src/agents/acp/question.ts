/** What a person is shown before they allow a tool call. */
import type * as acp from "@agentclientprotocol/sdk";
import { z } from "zod";
import type { Question } from "../agent.ts";

const withCommand = z.object({ command: z.string().or(z.array(z.string()).transform((argv) => JSON.stringify(argv))) });

export function detailOf(call: acp.ToolCallUpdate): Question["code"] {
  const content = call.content ?? [];
  const diffs = content.filter((item) => item.type === "diff");
  if (diffs.length > 0) return { text: diffs.map(shortDiff).join("\n"), language: "diff" };
  const command = withCommand.safeParse(call.rawInput).data?.command;
  if (command) return { text: command, language: "bash" };
  const input = JSON.stringify(call.rawInput ?? {}, null, 2);
  if (input !== "{}") return { text: input, language: "json" };
  // Some agents give the command only as the title, which the question cuts to one short line.
  if (call.kind === "execute" && call.title) return { text: call.title, language: "bash" };
  const texts = content.flatMap((item) =>
    item.type === "content" && item.content.type === "text" ? [item.content.text] : [],
  );
  return texts.length > 0 ? { text: texts.join("\n"), language: "" } : undefined;
}

/** Agents send the whole file twice. This shows it from the first line that differs to the last. */
function shortDiff({ path, oldText, newText }: acp.Diff): string {
  const before = oldText ? oldText.split("\n") : [];
  const after = newText ? newText.split("\n") : [];
  const shortest = Math.min(before.length, after.length);
  let head = 0;
  while (head < shortest && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const changed = (lines: string[], sign: string) => lines.slice(head, lines.length - tail).map((line) => sign + line);
  return [`@@ ${path}:${head + 1}`, ...changed(before, "-"), ...changed(after, "+")].join("\n");
}
