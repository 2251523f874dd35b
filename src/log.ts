/** One log, twice: JSON lines in a size-capped file, and a readable trace on the terminal. */
import { appendFileSync, renameSync, statSync } from "node:fs";
import { type Logger, pino } from "pino";
import type { Secrets } from "./secrets.ts";
import { parseJson } from "./text.ts";

export type Log = Pick<Logger, "debug" | "info" | "warn" | "error"> & { child(fields: { turn: number }): Log };

export type LogOptions = {
  secrets: Secrets;
  file?: string;
  maxBytes?: number;
  print(line: string): void;
  debug?: boolean;
};

export function createLog({ secrets, file, maxBytes = 10_000_000, print, debug }: LogOptions): Log {
  const append = file ? cappedFile(file, maxBytes) : undefined;
  return pino(
    {
      level: debug ? "debug" : "info",
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      // An HTTP library's error carries its whole request, credentials included.
      serializers: { err: (error) => (error instanceof Error ? error.stack : String(error)) },
    },
    {
      write(raw: string) {
        const line = secrets.redactJson(raw);
        append?.(line);
        print(readable(line));
      },
    },
  );
}

/** For a command that reports in words of its own. */
export function silentLog(): Log {
  return pino({ enabled: false });
}

/** A line of the log file as the terminal shows it. */
export function readable(line: string): string {
  const entry = parseJson(line);
  if (typeof entry !== "object" || entry === null) return line.trimEnd();
  const { time, level, turn, msg, err }: Record<string, unknown> = { ...entry };
  return [
    new Date(String(time)).toTimeString().slice(0, 8),
    level === "info" ? "" : `${String(level).toUpperCase()}`,
    turn === undefined ? "" : `#${turn}`,
    msg,
    err === undefined ? "" : `\n${err}`,
  ]
    .filter(Boolean)
    .join(" ")
    .replace(/(?![\n\t])\p{Cc}/gu, "�"); // Chat text must not steer the terminal.
}

/** Writes at once, so that a crash loses no line. Keeps one older file, as `<file>.1`. */
function cappedFile(file: string, maxBytes: number): (line: string) => void {
  let size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  return (line) => {
    try {
      const bytes = Buffer.byteLength(line);
      if (size > 0 && size + bytes > maxBytes) {
        size = 0;
        renameSync(file, `${file}.1`);
      }
      appendFileSync(file, line, { mode: 0o600 });
      size += bytes;
    } catch {
      // The disk is full or the file was moved. The terminal still gets the line.
    }
  };
}
