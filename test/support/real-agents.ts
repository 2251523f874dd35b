/** The real Gemini CLI and OpenCode, each with a scratch home, a dummy key and a scripted model on loopback. */
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { LLMock } from "@copilotkit/aimock";
import { onTestFinished } from "vitest";
import { scratchFolder } from "./processes.ts";

const INSTALL = "npm install --prefix .tools/agents --ignore-scripts @google/gemini-cli@0.72.0 opencode-ai@1.19.5";
const installed = (path) => fileURLToPath(new URL(`../../.tools/agents/node_modules/${path}`, import.meta.url));

const RECIPES = {
  gemini: {
    command: [installed(".bin/gemini"), "--acp", "-m", "gemini-2.5-flash"],
    write: (path) => ({ name: "write_file", arguments: { file_path: path, content: "hello\n" } }),
    run: (command) => ({ name: "run_shell_command", arguments: { command } }),
    env(url, home) {
      const settings = {
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        security: { auth: { selectedType: "gemini-api-key" } },
      };
      mkdirSync(join(home, ".gemini"));
      writeFileSync(join(home, ".gemini", "settings.json"), JSON.stringify(settings));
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
};

export const REAL_AGENTS = Object.keys(RECIPES);

/** In CI a missing agent fails its test. */
export function skipsAgent(name) {
  return process.env.CI !== "true" && !existsSync(RECIPES[name].command[0]);
}

/** An entry for `agents.<name>`. Its model obeys "write <file>" and "run <command>", and answers "which files?". */
export async function realAgent(name) {
  const recipe = RECIPES[name];
  if (!existsSync(recipe.command[0])) throw new Error(`${name} is not installed. Run: ${INSTALL}`);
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
  return { content: `You asked for: ${said.flatMap((text) => text.match(/(?<=write )\w+\.txt/g) ?? []).join(", ")}` };
}
