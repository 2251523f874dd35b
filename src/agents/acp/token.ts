import { z } from "zod";
import { parseJson } from "../../text.ts";

const schema = z.object({ sessionId: z.string(), mode: z.string(), model: z.string() }).partial();

/** What outlives an agent's process: its id for the session, and what was chosen in the chat. */
export type Token = z.output<typeof schema>;

export function readToken(stored: string | undefined): Token {
  return schema.safeParse(parseJson(stored ?? "")).data ?? {};
}
