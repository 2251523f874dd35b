/** Times as a person in a time zone reads and writes them. */
import { Cron } from "croner";
import type { Language } from "../chat.ts";
import { HOUR } from "../clock.ts";

const formats = new Map<string, Intl.DateTimeFormat>();

/** Such as "Fri 2026-03-06 17:30 Asia/Shanghai". */
export function localTime(at: number, timeZone: string, language: Language = "en"): string {
  const format =
    formats.get(language + timeZone) ??
    new Intl.DateTimeFormat(language, {
      timeZone,
      weekday: "short",
      year: "numeric",
      month: "2-digit",
      day: "2-digit",
      hour: "2-digit",
      minute: "2-digit",
      hourCycle: "h23",
    });
  formats.set(language + timeZone, format);
  const part = Object.fromEntries(format.formatToParts(at).map(({ type, value }) => [type, value]));
  return `${part.weekday} ${part.year}-${part.month}-${part.day} ${part.hour}:${part.minute} ${timeZone}`;
}

/** The first time after `after` that a cron pattern, or a date and time, names in that zone. Throws if it is neither. */
export function nextTime(pattern: string, timeZone: string, after: number): number | undefined {
  const cron = new Cron(pattern, { timezone: timeZone });
  for (let from = after; ; from += HOUR) {
    const next = cron.nextRun(new Date(from))?.getTime();
    // In the hour that is repeated when clocks go back, the library can name a time that has passed.
    if (next === undefined || next > after) return next;
  }
}
