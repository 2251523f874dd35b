/** Starts bash under bubblewrap, and finds out whether that works here. */
import { realpathSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { Spawned } from "../../process/spawner.ts";
import { BASH_FLAGS, type HostOptions } from "../host.ts";
import { type Layer, mountFlags } from "./layers.ts";
import { environment, PROGRAMS_FOLDER, scratchFolders } from "./plan.ts";

export type Cell = {
  bash: string;
  programs: Map<string, string>;
  layers: Layer[];
  cwd: string;
  trusted: boolean;
  online: boolean;
};

/** Started by root, the shell would keep its capabilities, and could unmount the masks. */
const ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];

export function launchConfined(cell: Cell, { spawner }: HostOptions): Spawned {
  const argv = [
    spawner.find("bwrap") ?? "bwrap",
    ...ISOLATION,
    ...(cell.online ? ["--share-net"] : []),
    ...mountFlags(cell.layers, scratchFolders()),
    ...["--proc", "/proc", "--dev", "/dev"],
    ...[...cell.programs].flatMap(([name, real]) => ["--symlink", real, `${PROGRAMS_FOLDER}/${name}`]),
    ...["--chdir", cell.cwd, "--", realpathSync(cell.bash), ...BASH_FLAGS],
  ];
  return spawner.spawn(argv, { cwd: "/", env: environment(spawner.machine.env, cell) });
}

/** Why bubblewrap cannot run `cell`, with the fix. Undefined if it can. */
export async function findObstacle(cell: Cell, options: HostOptions): Promise<string | undefined> {
  const { spawner, clock, startupTimeoutMs } = options;
  const explain = (problem: string, fix: string) =>
    `${problem}\nTo fix: ${fix}, or set deployment.type to exec to run commands in a container.`;
  if (spawner.machine.platform !== "linux") {
    return explain("The sandbox needs bubblewrap, which runs only on Linux.", "run larkline on Linux or in WSL 2");
  }
  if (!spawner.find("bwrap")) {
    return explain("The sandbox needs bubblewrap, and bwrap is not on PATH.", 'install the package "bubblewrap"');
  }
  const { child, exited, kill } = launchConfined(cell, options);
  const cancel = clock.after(startupTimeoutMs, () => void kill());
  child.stdin.end("exit 0\n");
  const [{ code }, complaint] = await Promise.all([exited, text(child.stderr)]);
  cancel();
  if (code === 0) return undefined;
  return explain(
    `bubblewrap cannot run here: ${complaint.trim() || "it did not start a shell"}`,
    "allow unprivileged user namespaces (the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone; " +
      "on Ubuntu, an AppArmor profile for bwrap)",
  );
}
