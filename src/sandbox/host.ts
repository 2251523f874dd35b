/** The deployment that is simply this machine: commands and files have the reach of the user who runs larkline. */
import { delimiter, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { SetupError } from "../errors.ts";
import { variable } from "../process/find-program.ts";
import type { Spawner } from "../process/spawner.ts";
import type { Channel } from "./bash.ts";
import { HostFiles } from "./host-files.ts";
import { absolutePath } from "./host-paths.ts";
import type { Deployment } from "./sandbox.ts";
import { Shell, type ShellSettings } from "./shell.ts";
import { supervise } from "./supervisor.ts";

export type HostOptions = ShellSettings & { spawner: Spawner; workspaces: string; toolInstallDir?: string };

export const BASH_FLAGS = ["--noprofile", "--norc", "-s"];

let lastTurn = Promise.resolve();

/** Spawning blocks for a few milliseconds. One for each turn of the event loop keeps a burst from holding up the rest. */
export function turnToSpawn(): Promise<void> {
  lastTurn = lastTurn.then(() => setImmediate());
  return lastTurn;
}

export function hostDeployment(options: HostOptions): Deployment {
  const everything = new HostFiles(options.workspaces);
  return {
    files: everything,
    workspaces: options.workspaces,
    expand: (path) => everything.absolute(path),
    share: async (folder) => everything.absolute(folder),
    open({ workspace }) {
      const cwd = everything.absolute(workspace);
      return new Shell(new HostFiles(cwd), () => launchOnHost(cwd, options), options);
    },
  };
}

export async function launchOnHost(cwd: string, { spawner, clock, toolInstallDir }: HostOptions): Promise<Channel> {
  const bash = findBash(spawner);
  const env: NodeJS.ProcessEnv = { PWD: cwd };
  if (toolInstallDir) {
    env.PATH = [absolutePath(".", toolInstallDir), variable("PATH", spawner.machine)].filter(Boolean).join(delimiter);
  }
  await new HostFiles(cwd).makeFolder(".");
  await turnToSpawn();
  const spawned = spawner.spawn([bash, ...BASH_FLAGS], { cwd, env, markArgument: true });
  // Windows does not know the parents of what Git Bash or WSL starts, so taskkill cannot follow that tree.
  return spawner.machine.platform === "win32" ? supervise(spawned, ".", clock) : spawned;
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
