import { readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../src/config/load.ts";
import { larkline } from "./support/cli.ts";
import { scratchFolder } from "./support/processes.ts";

const MODEL = "model:\n  base_url: http://localhost:8000/v1\n  name: small\n";
const LARK = "lark:\n  app_id: cli_0123456789abcdef\n  app_secret: 0123\n";
const example = (name) => readFileSync(new URL(`../examples/config.${name}.yaml`, import.meta.url), "utf8");

function save(content) {
  const file = join(scratchFolder(), "config.yaml");
  writeFileSync(file, content);
  return file;
}
const load = (content, env = {}) => loadConfig(save(content), { env });

test.each([
  ["agent:\n  action_timout: 5", /line 5: agent\.action_timout is not a key.*did you mean agent\.action_timeout\?/s],
  ["history_max_tokens: 5", /line 4: .*did you mean agent\.history_max_tokens\?/s],
  ["agent:\n  action_timeout: 5s", /line 5: agent\.action_timeout must be a number of seconds/],
  ["agent:\n  history_max_tokens: 9\n  history_target_tokens: 10", /line 6: .* is larger than .*make it smaller/s],
  ["tools:\n  - finish\n  - bash", /line 6: tools\.1 must be one of: execute_bash/],
  ["memory_scope: all", /line 4: memory_scope must be one of: private, shared/],
  ["deployment:\n  type: local_attach", /line 4: deployment\.container is missing/],
  ["deployment:\n  container: box", /deployment\.swerex\.auth_token is missing.*LOCAL_ATTACH_AUTH_TOKEN/s],
  ["deployment:\n  swerex:\n    port: 180000", /line 6: deployment\.swerex\.port must be at most 65535/],
  ["deployment:\n  type: exec", /deployment\.command is missing/],
  ["lark:\n  app_id: cli_0123456789abcdef", /line 4: lark\.app_secret is missing.*LARK_APP_SECRET/s],
  ["model: again", /line 4: model is given twice/],
  ["agent:\n\tuse: builtin", /line 5: .*indent with spaces/s],
])("%j is refused with its key, its line and a fix", (text, message) => {
  expect(() => load(MODEL + text)).toThrow(message);
  expect(() => load(MODEL + text)).toThrow(/config\.yaml.*\nTo fix: \S/s);
});

test("a bad or missing file ends the command with 2, and no stack", async () => {
  const run = (...flags) => larkline(["run", ...flags], { home: scratchFolder() }).ended;
  const [bad, missing] = await Promise.all([run("--config", save("modle: {}")), run()]);
  expect(bad).toMatchObject({
    code: 2,
    output: expect.stringMatching(/line 1: modle .*\nTo fix: did you mean model\?\n$/),
  });
  expect(missing).toMatchObject({ code: 2, output: expect.stringContaining("larkline setup") });
});

test.each([
  ["a BOM and CRLF", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
  ["quoted numbers", (text) => text.replace(/: ([\d.]+)(?=\s)/g, ': "$1"')],
  ["no-break spaces", (text) => text.replace(/^ {2}/gm, "\u00a0\u00a0")],
  ["full-width colons", (text) => text.replace(/^( *\w+): /gm, "$1：")],
  ["a host without a scheme", (text) => text.replace("host: http://", "host: ")],
])("a file with %s means the same", (_, change) => {
  const env = { LOCAL_ATTACH_AUTH_TOKEN: "token" };
  const text = example("local_attach");
  expect(load(change(text), env)).toEqual({ ...load(text, env), file: expect.any(String) });
});

test("~ is the home folder, a relative path starts at the file, and a secret of digits stays as typed", () => {
  const config = load(`${LARK}${MODEL}memory_dir: ~/notes\nskills_dir: packs`);
  expect(config).toMatchObject({
    lark: { transport: "sdk", app_secret: "0123" },
    memory_dir: join(homedir(), "notes"),
    skills_dir: join(dirname(config.file), "packs"),
    memory_scope: "private",
    deployment: { type: "sandbox" },
    model: { api_key: "EMPTY" },
    transcripts_dir: undefined,
  });
});

test("with local_attach, the workspace is where post_setup_cmd leads", () => {
  const workspaceAfter = (command) =>
    load(example("local_attach").replace("cd /workspace", command), { LOCAL_ATTACH_AUTH_TOKEN: "token" }).deployment;
  expect(workspaceAfter("cd /srv/app/ && . env.sh")).toMatchObject({
    sharedWorkspace: "/srv/app",
    workspaces: "/srv/app/workspaces",
  });
  expect(workspaceAfter("cd /srv/$APP").sharedWorkspace).toBe("/workspace");
});

test("a file with no lark section gets lark_chat's defaults", () => {
  const app = join(homedir(), ".uni-agent/app/lark_chat");
  expect(load(MODEL, { API_KEY: "key" })).toMatchObject({
    lark: { transport: "lark-cli" },
    deployment: { type: "local_native", startup_timeout: 60, tool_install_dir: join(homedir(), ".uni-agent/bin") },
    memory_scope: "shared",
    memory_dir: join(app, "memory"),
    transcripts_dir: join(app, "transcripts"),
    model: { api_key: "key" },
  });
  expect(load(`${MODEL}deployment:\n  container: box`, { LOCAL_ATTACH_AUTH_TOKEN: "token" })).toMatchObject({
    memory_dir: "/workspace/memory",
    deployment: {
      type: "local_attach",
      startup_timeout: 30,
      post_setup_cmd: "cd /workspace",
      swerex: { host: "http://127.0.0.1", port: 18_000, auth_token: "token" },
    },
  });
});
