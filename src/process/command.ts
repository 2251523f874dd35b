/** On Windows npm installs a program as a `.cmd` shim, which only cmd.exe can run, and cmd.exe rewrites arguments. */
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { findProgram, type Machine } from "./find-program.ts";

/** What a shim hands its arguments to: a quoted path from the shim's own folder, followed by `%*`. */
const SHIM_TARGET = /"%(?:~dp0|dp0%)\\?([^"]+)"\s+%\*/i;

/** `argv` as it can be spawned without a shell. Nothing, if the program is missing or only a shell could run it. */
export function resolveCommand(argv: readonly string[], machine: Machine): string[] | undefined {
  const [name = "", ...args] = argv;
  const found = findProgram(name, machine);
  if (!found) return undefined;
  const program = machine.platform === "win32" && isBatch(found) ? behindShim(found, machine) : [found];
  return program && [...program, ...args];
}

function behindShim(shim: string, machine: Machine): string[] | undefined {
  const text = readFileSync(shim, "utf8");
  const relative = SHIM_TARGET.exec(text)?.[1];
  if (!relative) return undefined;
  const target = join(dirname(shim), ...relative.split("\\"));
  if (!existsSync(target)) return undefined;
  if (/\.(exe|com)$/i.test(target)) return [target];
  if (isBatch(target) || !/\bnode(\.exe)?["\s]/i.test(text)) return undefined;
  // The Node that the shim would pick: the program may need a newer one than larkline runs on.
  const node = findProgram(join(dirname(shim), "node.exe"), machine) ?? findProgram("node.exe", machine);
  return [node ?? process.execPath, target];
}

function isBatch(path: string): boolean {
  return /\.(cmd|bat)$/i.test(path);
}
