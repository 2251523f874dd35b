import fc from "fast-check";
import { expect, test } from "vitest";
import { Budget } from "../src/lark/budget.ts";
import { skippingClock } from "./support/skipping-clock.ts";

const LIMIT = { key: "k", calls: 5, perMs: 60_000 };
const PRIORITIES = ["answer", "bubble", "progress"];

/** Resolves with the calls in the order, and at the times, that they were made. */
async function spendAll(priorities) {
  const clock = skippingClock();
  const budget = new Budget(clock);
  const made = [];
  for (const priority of priorities)
    budget.spend([LIMIT], priority, async () => made.push({ priority, at: clock.now() }));
  while (made.length < priorities.length) {
    await new Promise(setImmediate);
    clock.skip(20_000);
  }
  return made;
}

test("no window ever holds more calls than the limit", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.constantFrom(...PRIORITIES), { minLength: 6, maxLength: 30 }), async (priorities) => {
      const made = await spendAll(priorities);
      for (let at = 5; at < made.length; at++) expect(made[at].at - made[at - 5].at).toBeGreaterThan(LIMIT.perMs);
    }),
    { seed: 3, numRuns: 40 },
  );
});

test("answers go before bubbles, and bubbles before progress", async () => {
  const made = await spendAll([...Array(5).fill("answer"), "progress", "bubble", "answer"]);
  expect(made.slice(5).map(({ priority }) => priority)).toEqual(PRIORITIES);
});

test("a call that is withdrawn while it waits is never made", async () => {
  const budget = new Budget(skippingClock());
  budget.backOff(LIMIT, 60_000);
  const sealed = new AbortController();
  const waiting = budget.spend([LIMIT], "progress", async () => "made", sealed.signal);
  sealed.abort(new Error("sealed"));
  await expect(waiting).rejects.toThrow("sealed");
});
