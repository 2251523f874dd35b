/** Paths on this machine that an agent may be rearranging while larkline uses them. */
import { constants, existsSync } from "node:fs";
import { mkdir, open, readlink, realpath } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { codeOf } from "../errors.ts";
import { FileError } from "./sandbox.ts";

const CAN_PIN = process.platform === "linux" && existsSync("/proc/self/fd");
/** Linux's flag for a descriptor that only names a place, and so needs no right to read it. Node has no name for it. */
const O_PATH = 0o10000000;
const MOST_LINKS = 40;

export function absolutePath(base: string, path: string): string {
  const expanded = path.replace(/^~(?=$|[\\/])/, homedir);
  if (process.platform !== "win32") return resolve(base, expanded);
  // Git Bash shows C:\ as /c, and WSL as /mnt/c.
  return resolve(base, expanded.replace(/^(?:\/mnt)?\/([a-z])(?:\/|$)/i, "$1:/"));
}

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

/** Where a path leads once every link is followed, even if nothing is there yet. */
export async function followLinks(path: string, budget = { links: MOST_LINKS }): Promise<string> {
  const real = await realpath(path).catch(() => undefined);
  if (real !== undefined || dirname(path) === path) return real ?? path;
  const folder = await followLinks(dirname(path), budget);
  const entry = join(folder, basename(path));
  const target = await readlink(entry).catch(() => undefined);
  if (target === undefined) return entry;
  if (budget.links-- === 0) throw new FileError("refused", "The path leads through a loop of links.");
  return followLinks(resolve(folder, target), budget);
}

/**
 * Runs `work` in a folder whose path holds no link. On Linux the folder is opened, checked to be the one meant, and
 * reached through its descriptor, so swapping it for a link meanwhile leads nowhere else.
 */
export async function inFolder<T>(real: string, work: (folder: string) => Promise<T>): Promise<T> {
  if (!CAN_PIN) return work(real);
  const handle = await open(real, O_PATH | constants.O_DIRECTORY);
  try {
    const pinned = `/proc/self/fd/${handle.fd}`;
    if ((await readlink(pinned)) !== real) throw new FileError("outside", "A folder was moved while it was in use.");
    return await work(pinned);
  } finally {
    await handle.close();
  }
}

/** Like `inFolder`, for one entry of a folder. The entry itself may have become a link: `work` must not follow it. */
export function atEntry<T>(real: string, work: (entry: string) => Promise<T>): Promise<T> {
  return inFolder(dirname(real), (folder) => work(`${folder}${sep}${basename(real) || "."}`));
}

export async function makeFolders(real: string): Promise<void> {
  if (existsSync(real) || dirname(real) === real) return;
  await makeFolders(dirname(real));
  await atEntry(real, mkdir).catch((error) => {
    if (codeOf(error) !== "EEXIST") throw error;
  });
}
