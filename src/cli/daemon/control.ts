/** The daemon's two locks. The data folder's also answers `larkline status` and `larkline stop`. */
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { acquireLock, askHolder } from "../../process/lock.ts";

export type Request = "status" | "stop";

export function logFile(dataDir: string): string {
  return join(dataDir, "larkline.log");
}

export function lockDataDir(dataDir: string, answers: Record<Request, () => unknown>) {
  return acquireLock(lockName(dataDir), (request) =>
    request === "status" || request === "stop" ? answers[request]() : undefined,
  );
}

/** Lark gives each event to one of an app's connections, so a second daemon would silently take a share. */
export function lockApp(appId: string) {
  return acquireLock(`app ${appId}`, () => undefined);
}

/** Nothing, if no daemon runs on this data folder. The answer is missing while it starts, or if it is frozen. */
export function askDaemon(dataDir: string, request: Request) {
  return askHolder(lockName(dataDir), request);
}

function lockName(dataDir: string): string {
  try {
    return `data ${realpathSync(dataDir)}`;
  } catch {
    return `data ${dataDir}`;
  }
}
