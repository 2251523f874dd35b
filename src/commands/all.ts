import { allow, ignore, revoke } from "./access.ts";
import { agent, mode, model } from "./agent.ts";
import { approve } from "./approve.ts";
import { cd } from "./cd.ts";
import type { Command } from "./command.ts";
import { diff } from "./diff.ts";
import { get } from "./get.ts";
import { run, skip } from "./held.ts";
import { help } from "./help.ts";
import { last } from "./last.ts";
import { compact, forget, memory, skills } from "./memory.ts";
import { continueTurn, retry } from "./retry.ts";
import { schedules } from "./schedules.ts";
import { newSession, resume, sessions } from "./sessions.ts";
import { status } from "./status.ts";
import { steer } from "./steer.ts";
import { stop } from "./stop.ts";

/** In the order of /help, which lists those that have a line in the catalogue. The rest are for buttons. */
export const COMMANDS: readonly Command[] = [
  ...[newSession, stop, steer, status, last, get, diff, agent, model, sessions, resume],
  ...[memory, forget, compact, skills, schedules, help, mode, cd, allow, revoke],
  ...[approve, retry, continueTurn, run, skip, ignore],
];
