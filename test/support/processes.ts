import { randomUUID } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { Spawner } from "../../src/process/spawner.ts";

export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "larkline-test-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A spawner of its own installation, whose processes end with the test. */
export function testSpawner(options = {}) {
  const spawner = new Spawner({ installation: randomUUID(), env: process.env, secrets: [], ...options });
  onTestFinished(() => spawner.killAll());
  return spawner;
}

/** A zombie counts as dead: in a container, nobody may ever reap it. */
export function isAlive(pid) {
  try {
    if (existsSync("/proc/self")) return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

export async function textOf(stream) {
  return Buffer.concat(await stream.toArray()).toString();
}
