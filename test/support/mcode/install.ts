import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../processes.ts";

type Invocation = { argv: string[]; pid: number; cwd: string; prompt: string; files: string[]; env: NodeJS.ProcessEnv };

/** Installs the stand-in for the length of the test. The words that drive it are at the top of main.js. */
export function installMcode() {
  const home = scratchFolder();
  const [bin, sessions, log] = ["bin", "sessions", "invocations"].map((name) => join(home, name));
  for (const folder of [bin, sessions]) mkdirSync(folder);
  const main = JSON.stringify(new URL("./main.js", import.meta.url).href);
  const launcher = `#!${process.execPath}\nimport(${main}).then(({ main }) => main(${JSON.stringify(home)}));\n`;
  writeFileSync(join(bin, "mcode"), launcher, { mode: 0o755 });
  const lines = () => (existsSync(log) ? readFileSync(log, "utf8").split("\n").slice(0, -1) : []);
  return {
    /** The folder to put first on PATH. */
    bin,
    command: [process.execPath, join(bin, "mcode")],
    invocations: (): Invocation[] => lines().map((line) => JSON.parse(line)),
    forgetSessions() {
      for (const name of readdirSync(sessions)) rmSync(join(sessions, name));
    },
    signOut: () => writeFileSync(join(home, "signed-out"), ""),
  };
}
