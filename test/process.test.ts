import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, test } from "vitest";
import { findProgram } from "../src/process/find-program.ts";
import { isAlive, scratchFolder, testSpawner, textOf } from "./support/processes.ts";

/** Starts a process that ignores SIGTERM and prints its pid. `options` are those of Node's spawn. */
const stubborn = (options) =>
  `require("child_process").spawn("/bin/sh", ["-c", "trap '' TERM; echo $$; exec /bin/sleep 600"],
    { stdio: "inherit", ...${JSON.stringify(options)} });`;

async function start(spawner, script, count) {
  const spawned = spawner.spawn([process.execPath, "-e", script]);
  const pids = [];
  for await (const line of createInterface(spawned.child.stdout)) if (pids.push(Number(line)) === count) break;
  expect(pids.filter(isAlive)).toHaveLength(count);
  return { ...spawned, pids };
}

test("arguments arrive as given, and secrets stay behind", async () => {
  const env = { API_KEY: "a", LARK_APP_SECRET: "b", URL: "https://u:long-secret@h", KEY: "ollama", BIN: "/opt/ollama" };
  const spawner = testSpawner({ env, secrets: ["long-secret", "ollama", ""] });
  const text = 'a<b>c & "d" | $HOME\n%PATH%';
  const script = "console.log(JSON.stringify([process.argv[1], process.env]))";
  const { child } = spawner.spawn([process.execPath, "-e", script, text], { env: { EXTRA: "long-secret" } });
  const [argument, seen] = JSON.parse(await textOf(child.stdout));
  expect(argument).toBe(text);
  expect([...Object.keys(env), "EXTRA"].filter((name) => name in seen)).toEqual(["BIN", "EXTRA"]);
});

test("a program that cannot start is reported by its exit", async () => {
  const { exited, kill } = testSpawner().spawn(["/no/such/program"]);
  expect((await exited).error).toMatchObject({ code: "ENOENT" });
  await kill();
});

describe.each(existsSync("/bin/ps") ? [process.platform, "darwin"] : [process.platform])(
  "scanning as %s",
  (platform) => {
    test("kill finds descendants by parent, by mark and by group, and spares other trees", async () => {
      const spawner = testSpawner({ platform });
      const orphans = `${stubborn({ detached: true })} ${stubborn({ env: {} })} process.exit()`;
      const bystander = spawner.spawn(["sleep", "600"]);
      const trees = await Promise.all([
        start(spawner, stubborn({ detached: true, env: {} }), 1),
        start(spawner, orphans, 2),
      ]);
      await trees[1].exited;
      await Promise.all(trees.map((tree) => tree.kill()));
      expect(trees.flatMap((tree) => [tree.child.pid, ...tree.pids]).filter(isAlive)).toEqual([]);
      expect(isAlive(bystander.child.pid)).toBe(true);
    });
  },
);

test("an orphan with no mark is found by the group that it was left in", async () => {
  const { child, exited, kill } = testSpawner().spawn(["sh", "-c", "env -i /bin/sh -c '/bin/sleep 600 >&- & echo $!'"]);
  const pid = Number(await textOf(child.stdout));
  await exited;
  expect(isAlive(pid)).toBe(true);
  await kill();
  expect(isAlive(pid)).toBe(false);
});

test("a process gets the chance to clean up", async () => {
  const script = "process.on('SIGTERM', () => process.exit(9)); console.log('up'); process.stdin.resume()";
  const { child, exited, kill } = testSpawner().spawn([process.execPath, "-e", script]);
  await once(child.stdout, "data");
  await kill();
  expect((await exited).code).toBe(9);
});

test("killAll ends what an earlier daemon of this installation left, and nothing of another's", async () => {
  const installation = randomUUID();
  const earlier = testSpawner({ installation }).spawn(["sleep", "600"]);
  const other = testSpawner().spawn(["sleep", "600"]);
  await testSpawner({ installation }).killAll();
  expect([earlier, other].map(({ child }) => isAlive(child.pid))).toEqual([false, true]);
});

test("programs are found on PATH by each platform's rules", () => {
  const [first, second] = [scratchFolder(), scratchFolder()];
  mkdirSync(join(first, "tool.exe"));
  writeFileSync(join(first, "tool"), "", { mode: 0o644 });
  writeFileSync(join(second, "tool"), "", { mode: 0o755 });
  writeFileSync(join(second, "tool.cmd"), "");
  const onLinux = (PATH) => findProgram("tool", { platform: "linux", env: { PATH } });
  expect(onLinux(`${first}:${second}`)).toBe(join(second, "tool"));
  expect(onLinux(relative(".", second))).toBeUndefined();
  const env = { Path: `${first};"${second}"`, PATHEXT: ".EXE;.CMD" };
  expect(findProgram("tool", { platform: "win32", env })).toBe(join(second, "tool.cmd"));
});
