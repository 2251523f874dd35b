/** Real coding agents, each with a scratch home, a dummy key and a scripted model on loopback. */
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";
import { LLMock } from "@copilotkit/aimock";
import { onTestFinished } from "vitest";
import { scratchFolder } from "./processes.ts";

const installed = (path) => fileURLToPath(new URL(`../../.tools/agents/node_modules/${path}`, import.meta.url));

/** For the agents that need Node 22 or later. */
const NEW_NODE =
  Number.parseInt(process.versions.node, 10) >= 22
    ? process.execPath
    : fileURLToPath(new URL("../../.tools/node24/bin/node", import.meta.url));

/** Qwen Code is a fork of Gemini CLI, and reads the same keys. */
function writeSettings(folder, selectedType, more = {}) {
  const settings = {
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    privacy: { usageStatisticsEnabled: false },
    telemetry: { enabled: false },
    security: { auth: { selectedType } },
    ...more,
  };
  mkdirSync(folder);
  writeFileSync(join(folder, "settings.json"), JSON.stringify(settings));
}

const RECIPES = {
  gemini: {
    command: [installed(".bin/gemini"), "--acp", "-m", "gemini-2.5-flash"],
    write: (path) => ({ name: "write_file", arguments: { file_path: path, content: "hello\n" } }),
    run: (command) => ({ name: "run_shell_command", arguments: { command } }),
    env(url, home) {
      writeSettings(join(home, ".gemini"), "gemini-api-key");
      return {
        GEMINI_API_KEY: "dummy",
        GOOGLE_GEMINI_BASE_URL: url,
        GEMINI_CLI_TRUST_WORKSPACE: "true",
        GEMINI_CLI_NO_RELAUNCH: "true",
      };
    },
  },
  opencode: {
    // Without its install script, the package's own command is missing.
    command: [installed(`opencode-${process.platform}-${process.arch}/bin/opencode`), "acp"],
    write: (path) => ({ name: "write", arguments: { filePath: path, content: "hello\n" } }),
    run: (command) => ({ name: "bash", arguments: { command, description: "A command" } }),
    env(url) {
      const off = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE", "EXTERNAL_SKILLS"];
      const options = { baseURL: `${url}/v1`, apiKey: "dummy" };
      // It has no `permission` key: left to itself, OpenCode would not ask.
      const config = {
        autoupdate: false,
        share: "disabled",
        enabled_providers: ["mock"],
        model: "mock/m",
        small_model: "mock/m",
        provider: { mock: { npm: "@ai-sdk/openai-compatible", options, models: { m: { tool_call: true } } } },
      };
      return {
        ...Object.fromEntries(off.map((feature) => [`OPENCODE_DISABLE_${feature}`, "1"])),
        OPENCODE_PURE: "1",
        npm_config_offline: "true",
        OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
      };
    },
  },
  claude: {
    command: [NEW_NODE, installed(".bin/claude-agent-acp")],
    write: (path) => ({ name: "Write", arguments: { file_path: path, content: "hello\n" } }),
    run: (command) => ({ name: "Bash", arguments: { command } }),
    env: (url) => ({
      ANTHROPIC_API_KEY: "dummy",
      ANTHROPIC_BASE_URL: url,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_TELEMETRY: "1",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_ERROR_REPORTING: "1",
    }),
  },
  qwen: {
    command: [NEW_NODE, installed(".bin/qwen"), "--acp"],
    write: (path) => ({ name: "write_file", arguments: { file_path: path, content: "hello\n" } }),
    run: (command) => ({ name: "run_shell_command", arguments: { command, is_background: false } }),
    env(url, home) {
      // Its approval mode is left as it comes.
      writeSettings(join(home, ".qwen"), "openai", {
        ui: { enableFollowupSuggestions: false },
        memory: { enableManagedAutoMemory: false, enableManagedAutoDream: false, enableAutoSkill: false },
      });
      return { OPENAI_API_KEY: "dummy", OPENAI_BASE_URL: `${url}/v1`, OPENAI_MODEL: "mock" };
    },
  },
  codex: {
    command: [NEW_NODE, installed(".bin/codex-acp")],
    write: (path) => ({
      name: "exec_command",
      arguments: { cmd: `apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+hello\n*** End Patch\nEND` },
    }),
    run: (cmd) => ({
      name: "exec_command",
      arguments: { cmd, sandbox_permissions: "require_escalated", justification: "A command" },
    }),
    env(url, home) {
      const config = `model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false }
model_providers.mock = { name = "mock", base_url = "${url}/v1", env_key = "OPENAI_API_KEY" }`;
      mkdirSync(join(home, ".codex"));
      writeFileSync(join(home, ".codex", "config.toml"), config);
      return { OPENAI_API_KEY: "dummy" };
    },
  },
};

export const REAL_AGENTS = Object.keys(RECIPES);

/** In CI a missing agent fails its test. */
export function skipsAgent(name) {
  return process.env.CI !== "true" && !isInstalled(RECIPES[name]);
}

function isInstalled({ command }) {
  return command.filter(isAbsolute).every(existsSync);
}

/** An entry for `agents.<name>`. Its model obeys "write <full path>" and "run <command>", and answers "which files?". */
export async function realAgent(name) {
  const recipe = RECIPES[name];
  if (!isInstalled(recipe)) throw new Error(`${name} is not installed; .ci/run installs it.`);
  const model = new LLMock({ port: 0, host: "127.0.0.1" });
  model.on({ predicate: () => true }, (request) => reply(recipe, request));
  await model.start();
  onTestFinished(() => model.stop());
  const home = scratchFolder();
  const folders = ["CONFIG", "DATA", "STATE", "CACHE"].map((kind) => [`XDG_${kind}_HOME`, join(home, kind)]);
  return {
    command: recipe.command,
    env: { HOME: home, ...Object.fromEntries(folders), ...recipe.env(model.url, home) },
  };
}

/** Agents also call the model for titles and the like, so this goes by content and never by order. */
function reply(recipe, { messages, tools }) {
  const textOf = ({ content }) =>
    Array.isArray(content) ? content.map((part) => part.text).join("") : (content ?? "");
  if (!tools?.length || messages.at(-1).role !== "user") return { content: "Finished." };
  const [, verb, argument] = /(write|run) (.+)$/.exec(textOf(messages.at(-1))) ?? [];
  if (verb) {
    const call = recipe[verb](argument);
    return { toolCalls: [{ name: call.name, arguments: JSON.stringify(call.arguments) }] };
  }
  const said = messages.filter(({ role }) => role === "user").map(textOf);
  return {
    content: `You asked for: ${said.flatMap((text) => text.match(/(?<=write \S*\/)\w+\.txt/g) ?? []).join(", ")}`,
  };
}
