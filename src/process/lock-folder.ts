/** Where this user's locks live. It depends on no variable, so every daemon of the user finds the same place. */
import { access, chmod, constants, lstat, mkdir } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import { SetupError } from "../errors.ts";

/** A socket's whole path must fit in 103 bytes. */
const LONGEST_FOLDER = 64;

export async function lockFolder(): Promise<string> {
  const uid = process.getuid?.();
  if (uid === undefined) {
    const folder = join(userInfo().homedir, "AppData", "Local", "larkline", "locks");
    await mkdir(folder, { recursive: true });
    return folder;
  }
  // The home folder comes first: /tmp is swept, private to some services, and open to whoever takes the name first.
  const spare = `/tmp/larkline-${uid}`;
  for (const folder of [inAccountHome(), spare]) {
    if (folder && Buffer.byteLength(folder) <= LONGEST_FOLDER && (await makePrivate(folder, uid))) return folder;
  }
  throw new SetupError(
    "larkline has no private folder for its instance lock.",
    `give this account a home folder that it can write to, or remove ${spare}.`,
  );
}

/** From the account database, not from HOME. A container's user may not be in it. */
function inAccountHome(): string | undefined {
  try {
    return join(userInfo().homedir, ".local", "state", "larkline");
  } catch {
    return undefined;
  }
}

async function makePrivate(folder: string, uid: number): Promise<boolean> {
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const stats = await lstat(folder);
    if (!stats.isDirectory() || stats.uid !== uid) return false;
    await chmod(folder, 0o700);
    await access(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
