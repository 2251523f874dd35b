import { messageOf } from "../../errors.ts";

/** Only "failed" makes the doctor exit with an error. "unknown" is what it could not find out. */
export type Finding =
  | { state: "ok" | "unknown"; detail: string; fix?: undefined }
  | { state: "warning" | "failed"; detail: string; fix: string };

export type Check = { name: string } & Finding;

/** What `look` throws is a failure too. `fix` is for an error that brings none of its own. */
export async function check(name: string, fix: string, look: () => Finding | Promise<Finding>): Promise<Check> {
  try {
    return { name, ...(await look()) };
  } catch (error) {
    return { name, ...failure(error, fix) };
  }
}

export function failure(error: unknown, fallbackFix: string): Finding {
  const [detail = "", fix = fallbackFix] = messageOf(error).split("\nTo fix: ");
  return { state: "failed", detail, fix };
}
