/** Where lark-cli is. What npm puts on PATH is a wrapper that forwards no signals, so the binary behind it is preferred. */
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, extname, join } from "node:path";
import type { Spawner } from "../../process/spawner.ts";

/** The start of the argv that runs lark-cli. Nothing, if it (or Docker, for a container) is not installed. */
export function findLarkCli(
  spawner: Spawner,
  { container, path }: { container?: string; path?: string },
): string[] | undefined {
  if (container) return spawner.find("docker") ? ["docker", "exec", "-i", container, "lark-cli"] : undefined;
  const found = spawner.find(path ?? "lark-cli");
  if (!found) return undefined;
  if (spawner.machine.platform === "win32")
    return extname(found).toLowerCase() === ".exe" ? [found] : behindShim(found);
  const real = realpathSync(found);
  return basename(real) === "run.js" ? inPackage(join(dirname(real), ".."), "lark-cli") : [found];
}

/** A global shim stands beside `node_modules`, and a project's in `node_modules/.bin`. */
function behindShim(shim: string): string[] | undefined {
  return ["node_modules", ".."]
    .map((modules) => inPackage(join(dirname(shim), modules, "@larksuite", "cli"), "lark-cli.exe"))
    .find(Boolean);
}

/** After an install that skipped its scripts there is no binary, until the wrapper's first run downloads it. */
function inPackage(folder: string, binaryName: string): string[] | undefined {
  const binary = join(folder, "bin", binaryName);
  const wrapper = join(folder, "scripts", "run.js");
  if (existsSync(binary)) return [binary];
  return existsSync(wrapper) ? [process.execPath, wrapper] : undefined;
}
