/** The deployment that is simply this machine: commands and files have the reach of the user who runs larkline. */
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { SetupError } from "../errors.ts";
import { variable } from "../process/find-program.ts";
import type { Spawner } from "../process/spawner.ts";
import { HostFiles } from "./host-files.ts";
import type { Deployment } from "./sandbox.ts";
import { Shell, type ShellSettings } from "./shell.ts";

export type HostOptions = ShellSettings & { spawner: Spawner; workspaces: string };

export function hostDeployment({ spawner, workspaces, ...settings }: HostOptions): Deployment {
  const everything = new HostFiles(workspaces);
  // Spawning blocks for a few milliseconds. One for each turn of the event loop keeps a burst from holding up the rest.
  let lastTurn = Promise.resolve();
  const nextTurn = () => (lastTurn = lastTurn.then(() => setImmediate()));
  return {
    files: everything,
    workspaces,
    open({ workspace }) {
      const cwd = everything.absolute(workspace);
      const files = new HostFiles(cwd);
      const shell = new Shell(async () => {
        const bash = findBash(spawner);
        await files.makeFolder(".");
        await nextTurn();
        return spawner.spawn([bash, "--noprofile", "--norc", "-s"], { cwd, env: { PWD: cwd } });
      }, settings);
      return { files, run: (command, limits) => shell.run(command, limits), close: () => shell.close() };
    },
  };
}

/** The path of bash. Throws a SetupError if there is none, so it serves as a check at start. */
export function findBash(spawner: Spawner): string {
  const windows = spawner.machine.platform === "win32";
  // WSL's bash.exe is on PATH even where no distribution is installed, so Git Bash comes first.
  const candidates = windows ? [...gitBashPaths(spawner), "bash.exe"] : ["bash", "/bin/bash"];
  for (const candidate of candidates) {
    const found = spawner.find(candidate);
    if (found) return found;
  }
  throw windows
    ? new SetupError(
        "The agent's shell needs bash, which on Windows means Git Bash or WSL. Neither was found.",
        'install Git for Windows ("winget install Git.Git"), or run "wsl --install".',
      )
    : new SetupError("The agent's shell needs bash, and none was found.", "install bash and put it on PATH.");
}

function gitBashPaths(spawner: Spawner): string[] {
  const git = spawner.find("git.exe");
  const programs = variable("ProgramFiles", spawner.machine);
  const local = variable("LOCALAPPDATA", spawner.machine);
  const installs = [
    git && join(git, "..", ".."),
    programs && join(programs, "Git"),
    local && join(local, "Programs", "Git"),
  ];
  return installs.flatMap((install) => (install ? [join(install, "bin", "bash.exe")] : []));
}
