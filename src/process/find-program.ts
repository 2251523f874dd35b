import { accessSync, constants, statSync } from "node:fs";
import { basename, isAbsolute, join, resolve } from "node:path";

export type Machine = { env: NodeJS.ProcessEnv; platform: NodeJS.Platform };

/**
 * The full path of a program, given its name or a path to it. Relative entries of PATH are skipped: they would
 * run whatever an agent left in the current folder. On Windows the result may be a `.cmd` shim.
 */
export function findProgram(name: string, machine: Machine): string | undefined {
  const windows = machine.platform === "win32";
  const folders = (variable("PATH", machine) ?? "")
    .split(windows ? ";" : ":")
    .map((folder) => (windows ? folder.replaceAll('"', "") : folder))
    .filter(isAbsolute);
  const paths = basename(name) === name ? folders.map((folder) => join(folder, name)) : [resolve(name)];
  const endings = windows ? windowsEndings(name, machine) : [""];
  return paths.flatMap((path) => endings.map((ending) => path + ending)).find((path) => canRun(path, windows));
}

/** Windows ignores case in variable names, but a copy of `process.env` does not. */
export function variable(name: string, { env, platform }: Machine): string | undefined {
  if (platform !== "win32") return env[name];
  return Object.entries(env).find(([key]) => key.toUpperCase() === name.toUpperCase())?.[1];
}

function windowsEndings(name: string, machine: Machine): string[] {
  const endings = (variable("PATHEXT", machine) || ".com;.exe;.bat;.cmd").toLowerCase().split(";").filter(Boolean);
  return endings.some((ending) => name.toLowerCase().endsWith(ending)) ? [""] : endings;
}

function canRun(path: string, windows: boolean): boolean {
  try {
    if (!windows) accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
