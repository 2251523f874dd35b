/** Checks all that the daemon needs. It sends nothing to a chat, and leaves a running daemon undisturbed. */
import { randomUUID } from "node:crypto";
import { type Config, lentSecretsOf, secretsOf } from "../config/config.ts";
import { loadConfig } from "../config/load.ts";
import { Spawner } from "../process/spawner.ts";
import { Secrets } from "../secrets.ts";
import { type Check, failure } from "./doctor/check.ts";
import { checkLark } from "./doctor/lark.ts";
import { checkMachine } from "./doctor/machine.ts";

export async function doctor(options: { config?: string; json?: boolean }): Promise<void> {
  const checks: Check[] = [];
  for await (const check of examine(options.config)) {
    checks.push(check);
    if (!options.json) console.log(describe(check));
  }
  const failed = checks.filter(({ state }) => state === "failed").map(({ name }) => name);
  if (options.json) console.log(JSON.stringify({ ok: failed.length === 0, checks }, null, 2));
  else console.log(failed.length === 0 ? "\nNo check failed." : `\nFailed: ${failed.join(", ")}.`);
  if (failed.length > 0) process.exitCode = failed.includes("configuration") ? 2 : 1;
}

async function* examine(file: string | undefined): AsyncGenerator<Check> {
  let config: Config;
  try {
    config = loadConfig(file);
  } catch (error) {
    return yield { name: "configuration", ...failure(error, "see docs/configuration.md.") };
  }
  yield { name: "configuration", state: "ok", detail: config.file ?? "" };

  const secrets = new Secrets([...secretsOf(config), ...lentSecretsOf(config)]);
  // With a mark of its own, it ends its own children and none of the daemon's.
  const spawner = new Spawner({ installation: randomUUID(), env: process.env, secrets: secretsOf(config) });
  try {
    for await (const check of checkLark(config, spawner)) yield secrets.redact(check);
    for await (const check of checkMachine(config, spawner)) yield secrets.redact(check);
  } finally {
    await spawner.killAll();
  }
}

function describe({ name, state, detail, fix }: Check): string {
  const line = `${(state === "failed" ? "FAILED" : state).padEnd(8)} ${name.padEnd(14)} ${detail}`;
  return (fix ? `${line}\nTo fix: ${fix}` : line).replaceAll("\n", `\n${" ".repeat(24)}`);
}
