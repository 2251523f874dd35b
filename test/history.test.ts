import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { cut, itemOf, tokensIn } from "../src/agents/builtin/compaction.ts";
import { MINUTE } from "../src/clock.ts";
import { startBot } from "./support/bot.ts";
import { calls, fails, faultIn, lastUserText, runs, says } from "./support/model.ts";
import { PNG } from "./support/samples.ts";

const SMALL = { agent: { history_max_tokens: 6000, history_target_tokens: 3500 } };
const isSummary = (body) => body.messages[0].content.startsWith("You condense");
const summarising = (answer) => (body) => (isSummary(body) ? says("They spoke of rivers.") : answer(body));
const filler = (words) => "river ".repeat(words);
/** Whether a request's bytes start with all of the one before, but for its closing brackets. */
const extendsPrevious = (raw, at, all) => at === 0 || raw.startsWith(all[at - 1].slice(0, -2));

/** Sends them all at once, which spares the wait for each reply. Resolves with the answers. */
function askAll(chat, texts) {
  return Promise.all(texts.map((text) => chat.ask(text)));
}

test("each request extends the last byte for byte, across time, a change of memory and a restart", async () => {
  const bot = await startBot({ model: [runs("echo 你好"), says("One."), says("Two."), says("Three.")] });
  const chat = bot.direct();
  await chat.ask("one");
  bot.clock.skip(90 * MINUTE);
  bot.write("data/memory/people/ou_ana/profile.md", "Likes tea.");
  await chat.ask("two");
  await bot.restart();
  await chat.ask("three");
  expect(bot.model.rawRequests.map(extendsPrevious)).toEqual([true, true, true, true]);
});

test.each([
  ["a summary", says("They spoke of rivers."), true],
  ["nothing, if the summary fails", fails(500, "down"), false],
])("crossing the limit compacts once, and puts in place of the oldest turns %s", async (_, summary, summarised) => {
  const bot = await startBot({ model: (body) => (isSummary(body) ? summary : says("Yes.")), config: SMALL });
  const answers = await askAll(
    bot.direct(),
    [1, 2, 3, 4, 5, 6, 7].map((n) => `question ${n} ${filler(350)}`),
  );

  const turns = bot.model.rawRequests.filter((raw) => !isSummary(JSON.parse(raw)));
  expect(bot.model.requests.filter(isSummary).map(lastUserText)).toEqual([expect.stringContaining("question 1")]);
  const breaks = turns.filter((...each) => !extendsPrevious(...each));
  expect(breaks).toHaveLength(1);
  expect(breaks[0].length / 3).toBeLessThan(3500);
  expect(Math.max(...turns.map((raw) => raw.length / 3))).toBeLessThan(6300);
  expect(turns.at(-1)).not.toContain("question 1");
  expect(turns.at(-1)).toContain("question 7");
  expect(turns.at(-1).includes("<summary>\\nThey spoke of rivers.")).toBe(summarised);
  expect(answers.filter((answer) => answer.includes("condensed"))).toHaveLength(1);
  expect(answers.every((answer) => answer.includes("Yes."))).toBe(true);
});

test("30 turns of parallel calls under a small limit never part a call from its result", async () => {
  const echo = ["execute_bash", { command: "seq 100" }];
  const model = summarising((body) => (body.messages.at(-1).role === "tool" ? says("Done.") : calls(echo, echo, echo)));
  const bot = await startBot({ model, config: SMALL });
  const chat = bot.direct();
  for (let n = 0; n < 30; n++) chat.send(`turn ${n}`);
  await bot.model.until((requests) => requests.filter((body) => body.messages.at(-1).role === "tool").length === 30);
  expect(bot.model.refused).toEqual([]);
  expect(bot.model.requests.filter(isSummary).length).toBeGreaterThan(2);
  expect(bot.model.requests.every(({ messages }) => messages[1].role === "user")).toBe(true);
});

test("an 8,000-token model survives a 1 MB output and a 100 KB message, with no reset", async () => {
  const model = summarising((body) =>
    body.messages.at(-1).content.endsWith("dump") ? runs("seq 100000 250000") : says("Fine."),
  );
  const bot = await startBot({ model, contextTokens: 8000 });
  const texts = ["dump", "dump", "short question", `start ${filler(17_000)} end`, "another"];
  for (const answer of await askAll(bot.direct(), texts)) expect(answer).toContain("Fine.");
  expect(bot.model.rawRequests.filter((raw) => raw.length > 24_000).length).toBeGreaterThan(1);
  expect(bot.model.rawRequests.at(-1)).toMatch(/start river.*characters left out.* end/);
  expect(bot.model.refused).toEqual([]);
});

test("one turn that outgrows the limit keeps its request and its latest step", async () => {
  let steps = 0;
  const model = summarising(() => (steps++ < 8 ? runs(`seq 2000; echo step ${steps}`) : says("Counted.")));
  const bot = await startBot({ model, config: SMALL });
  expect(await bot.direct().ask("count a lot")).toContain("Counted.");
  expect(bot.model.rawRequests.at(-1)).toMatch(/count a lot.*step 8/);
  expect(Math.max(...bot.model.rawRequests.map((raw) => raw.length / 3))).toBeLessThan(6000);
  expect(bot.model.refused).toEqual([]);
});

test("a model too small for the prompt itself is reported after a few tries", async () => {
  const bot = await startBot({ contextTokens: 500 });
  expect(await bot.direct().ask("hi")).toContain("does not fit in the model's context");
  expect(bot.model.requests.length).toBeLessThan(6);
});

test("/compact condenses on demand, for good, and a later summary builds on the earlier", async () => {
  const config = { model: { sampling_params: { parallel_tool_calls: false } } };
  const bot = await startBot({ model: summarising(() => says("Yes.")), config });
  const chat = bot.direct();
  expect(await chat.ask("/compact")).toContain("nothing to condense");
  await askAll(chat, [`oldest ${filler(500)}`, "newest"]);
  expect(await chat.ask("/compact")).toMatch(/Condensed the history from about \d{3} to \d{3} tokens/);
  await bot.restart();
  await chat.ask("next");
  expect(bot.model.rawRequests.at(-1)).toMatch(/They spoke of rivers.*newest.*next/);
  expect(bot.model.rawRequests.at(-1)).not.toContain("oldest");
  await chat.ask("/compact");
  expect(lastUserText(bot.model.requests.at(-1))).toContain("Summary so far: They spoke of rivers.");
  expect(bot.model.requests.map((body) => "parallel_tool_calls" in body)).toEqual([true, true, false, true, false]);
});

test("a message that the endpoint refuses does not fail the ones after it", async () => {
  const moderated = (body) =>
    JSON.stringify(body).includes("taboo") ? fails(400, "data_inspection_failed") : says("Fine.");
  const chat = (await startBot({ model: moderated })).direct();
  expect(await chat.ask("taboo")).toContain("data_inspection_failed");
  expect(await chat.ask("never mind")).toContain("Fine.");
});

test("withdrawing a refused message keeps the summary that had been put in it", async () => {
  const moderated = (body) => (JSON.stringify(body).includes("taboo") ? fails(400, "refused") : says("Fine."));
  const bot = await startBot({ model: summarising(moderated), config: SMALL });
  const chat = bot.direct();
  for (const text of [filler(1000), `taboo ${filler(2600)}`, "go on"]) await chat.ask(text);
  expect(JSON.stringify(bot.model.requests.at(-1))).toMatch(/They spoke of rivers.*go on/);
});

test("a picture that has left the window is no longer stored", async () => {
  const bot = await startBot({ model: () => says("Fine.") });
  const chat = bot.direct();
  chat.sendFile({ kind: "image", name: "x", data: PNG });
  for (const text of ["look", "and then", "/compact"]) await chat.ask(text);
  expect(JSON.stringify(bot.model.requests[1])).toContain(PNG.toString("base64"));
  await bot.stop();
  expect(readFileSync(join(bot.dataDir, "larkline.db"), "latin1")).not.toContain(PNG.toString("base64"));
});

test("broken tool arguments run nothing, the model is told, and the next turn works", async () => {
  const bot = await startBot({ model: [calls(["str_replace_editor", '{"path":"a']), says("Oops."), says("Next.")] });
  expect((await askAll(bot.direct(), ["edit", "again"]))[1]).toContain("Next.");
  expect(bot.model.requests[1].messages.at(-1).content).toContain("Nothing was run");
  expect(bot.model.refused).toEqual([]);
});

/** Each turn is the size of its request, and for each of its steps the sizes of the results. */
function historyOf(turns) {
  return turns.flatMap(([request, steps], turn) =>
    [
      { role: "user", content: `turn ${turn} ${filler(request)}` },
      ...steps.flatMap((results, step) => {
        const idOf = (at) => `${turn}-${step}-${at}`;
        const call = (_, at) => ({ id: idOf(at), type: "function", function: { name: "run", arguments: "{}" } });
        return [
          { role: "assistant", content: "", tool_calls: results.map(call) },
          ...results.map((size, at) => ({ role: "tool", tool_call_id: idOf(at), content: filler(size) })),
        ];
      }),
    ].map((message) => itemOf(message, turn)),
  );
}

test("a cut keeps the newest whole turns that fit, loses no item, and leaves calls with their results", () => {
  const size = fc.oneof({ arbitrary: fc.nat(100), weight: 9 }, fc.nat(6000));
  const steps = fc.array(fc.array(size, { minLength: 1, maxLength: 3 }), { maxLength: 4 });
  const turns = fc.array(fc.tuple(size, steps), { minLength: 1, maxLength: 8 });
  const limits = [fc.integer({ min: 2000, max: 20_000 }), fc.integer({ min: 1, max: 100 })];
  const property = fc.property(turns, ...limits, (shape, limit, percent) => {
    const items = historyOf(shape);
    const target = (limit * percent) / 100;
    const { dropped, kept } = cut(items, target, limit);
    const first = kept[0].turn;

    expect(faultIn({ messages: kept.map(({ message }) => message) })).toBeUndefined();
    expect(kept[0].message.role).toBe("user");
    expect(kept.at(-1).message.tool_call_id).toBe(items.at(-1).message.tool_call_id);
    expect(kept.at(-1).turn).toBe(shape.length - 1);
    expect(dropped.length + kept.length).toBe(items.length);
    expect(tokensIn(kept)).toBeLessThanOrEqual(first === shape.length - 1 ? limit : target);
    if (first < shape.length - 1) expect(kept).toEqual(items.filter(({ turn }) => turn >= first));
    if (first > 0) expect(tokensIn(items.filter(({ turn }) => turn >= first - 1))).toBeGreaterThan(target);
  });
  fc.assert(property, { seed: 7, numRuns: 200 });
});
