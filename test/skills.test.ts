import { expect, test } from "vitest";
import { parseSkill } from "../src/agents/builtin/skills.ts";
import { startBot } from "./support/bot.ts";
import { installLarkCli } from "./support/lark-cli/install.ts";
import { calls, runs, says } from "./support/model.ts";
import { scratchFolder } from "./support/processes.ts";

const pack = (header) => `---\n${header}\n---\nFold it twice.\n`;
const toolsIn = (body) => body.tools.map((tool) => tool.function.name);

test.each([
  ["local_native", () => ({})],
  ["exec", (home) => ({ command: ["env"], workspaces: `${home}/remote` })],
])(
  "in %s, skills are listed with a path that the agent can read, and a broken one is a warning",
  async (type, more) => {
    const reads = (body) => runs(`cat ${/- maps: Use when: lost \((.*)\)/.exec(body.messages[0].content)[1]}`);
    const bot = await startBot({ model: [reads, says("Read.")], start: false });
    bot.configure({ deployment: { type, ...more(bot.home) } });
    bot.write("skills/travel/maps/SKILL.md", pack("name: maps\ndescription: Use when: lost"));
    bot.write("skills/broken/SKILL.md", pack("name: broken"));
    bot.write("skills/manual/SKILL.md", pack("description: By hand\ndisable-model-invocation: true"));
    await bot.start();

    await bot.direct().ask("I am lost");
    expect(bot.model.requests[1].messages.at(-1).content).toContain("Fold it twice.");
    expect(bot.model.rawRequests[0]).not.toMatch(/Fold it|broken|By hand/);
    expect(bot.log.join("\n")).toMatch(/Left out the skill .*broken\/SKILL\.md: it has no description/);
    expect(await bot.direct().ask("/skills")).toBe("- **maps**: Use when: lost");
  },
);

test.each([
  ["a colon and a hash", pack("description: Use when: C# #1"), "Use when: C# #1"],
  ["a colon on a line of its own", pack("description:\n  Use when: lost,\n  or late"), "Use when: lost, or late"],
  ["quotes", pack('description: "Use when: lost"'), "Use when: lost"],
  ["quotes and a comment", pack('description: "Use when: lost" # short'), "Use when: lost"],
  ["an opening quotation", pack('description: "Maps" for: walkers'), '"Maps" for: walkers'],
  ["a block", pack("description: |\n  One\n  two\nlicense: MIT"), "One two"],
  ["a slip in a key that is not used", pack("description: Maps\nargument-hint: [from] [to]"), "Maps"],
  ["a BOM and CRLF", `\ufeff${pack("description: 地图：找路").replaceAll("\n", "\r\n")}`, "地图：找路"],
])("a SKILL.md with %s is read", (_, text, description) => {
  expect(parseSkill(Buffer.from(text), "maps")).toEqual({ name: "maps", description, hidden: false });
});

test("the lark-cli tool runs through the agent's shell, and the prompt gives its rules", async () => {
  const command = "auth $WHAT $(echo --json) | grep -o 'cli_[0-9a-f]*'";
  const bot = await startBot({
    model: [runs("WHAT=status"), calls(["lark-cli", { command }]), says("Ok.")],
    start: false,
  });
  bot.configure({ deployment: { tool_install_dir: installLarkCli(bot.lark).bin } });
  await bot.start();
  await bot.direct().ask("which app?");
  const { messages } = bot.model.requests[2];
  expect(messages.at(-1).content).toBe(`${bot.lark.appId}\n[exit code 0]`);
  expect(messages[0].content).toMatch(/--as bot.*--as user.*Never use it to send your reply.*permission.*stop/);
});

test("without lark-cli its tool is left out, which is said once", async () => {
  const bot = await startBot({ model: () => says("Hi."), env: { PATH: scratchFolder() } });
  await bot.direct().ask("hi");
  expect(bot.model.rawRequests[0]).not.toContain("lark-cli");
  expect(bot.log.filter((line) => line.includes("lark-cli is not installed"))).toHaveLength(1);
  expect(await bot.direct().ask("/skills")).toContain("No skills");
});

test("`tools` selects which tools exist", async () => {
  const bot = await startBot({ model: [runs("echo ran"), says("No shell.")], config: { tools: ["finish"] } });
  await bot.direct().ask("run it");
  expect(toolsIn(bot.model.requests[0])).toEqual(["finish"]);
  expect(bot.model.requests[0].messages[0].content).not.toMatch(/send_file|# Memory/);
  expect(bot.model.requests[1].messages.at(-1).content).toContain("There is no tool execute_bash");
});

test.each([
  [["ou_ben"], 2],
  [[], 0],
])("with %j let in, local_native and shared memory give %i warnings", async (users, count) => {
  const bot = await startBot({ config: { access: { users }, memory_scope: "shared" } });
  expect(bot.log.filter((line) => line.includes("People besides the owner"))).toHaveLength(count);
});
