/** Every message that was meant for the bot, once. A row is also the record of that message's turn. */
import { conversationKeyOf, type Language, type Message } from "../chat.ts";
import type { Clock } from "../clock.ts";
import type { Database } from "./database.ts";

export type EntryState =
  | "command" // A chat command that has not answered yet.
  | "held" // So old that the chat was asked whether to run it.
  | "gathering" // A file or a forward, waiting for the words that go with it.
  | "waiting"
  | "running"
  | "done";

export type Entry = {
  id: number;
  conversationKey: string;
  message: Message;
  state: EntryState;
  /** How many times its turn was started. More than once means that the daemon died under it. */
  starts: number;
  sessionId?: number;
  /** Stored at once, so that a crash cannot undo a stop. */
  stopped?: "stopped" | "recalled";
};

type Row = {
  id: number;
  conversation: string;
  message: string;
  state: EntryState;
  starts: number;
  session: number | null;
  stopped: Entry["stopped"] | null;
};

export class Inbox {
  constructor(
    private readonly db: Database,
    private readonly clock: Clock,
  ) {}

  /** An entry that `steers` a turn is offered to it, and is first in line behind it, in the same session. */
  add(message: Message, state: EntryState, steers?: Entry): Entry {
    const conversationKey = conversationKeyOf(message);
    const { id } = this.db.run(
      `INSERT INTO inbox (message_id, conversation, sender, message, state, position, received_at, steers, session)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      message.id,
      conversationKey,
      message.senderId,
      JSON.stringify(message),
      state,
      steers ? 0 : message.sentAt,
      this.clock.now(),
      steers?.id ?? null,
      steers?.sessionId ?? null,
    );
    return { id, conversationKey, message, state, starts: 0, sessionId: steers?.sessionId };
  }

  get(id: number): Entry | undefined {
    return this.select("id = ?", id)[0];
  }

  byMessageId(messageId: string): Entry | undefined {
    return this.select("message_id = ?", messageId)[0];
  }

  /** Oldest first, in one conversation or in all. */
  inState(state: EntryState, conversationKey?: string): Entry[] {
    return conversationKey === undefined
      ? this.select("state = ? ORDER BY position, id", state)
      : this.select("state = ? AND conversation = ? ORDER BY position, id", state, conversationKey);
  }

  /** What runs or is yet to run in a conversation, in that order, leaving out what was sent after `sentBy`. */
  unfinished(conversationKey: string, sentBy = Number.POSITIVE_INFINITY): Entry[] {
    const states = ["running", "waiting", "gathering"] as const;
    return states
      .flatMap((state) => this.inState(state, conversationKey))
      .filter(({ message }) => message.sentAt <= sentBy);
  }

  steering(turnId: number): Entry[] {
    return this.select("state = 'waiting' AND steers = ? ORDER BY id", turnId);
  }

  /** The turn to start next outside the `busy` conversations. One that a dead daemon left running comes first. */
  next(busy: readonly string[]): Entry | undefined {
    const free = "state = ? AND conversation NOT IN (SELECT value FROM json_each(?)) ORDER BY position, id LIMIT 1";
    const keys = JSON.stringify(busy);
    return this.select(free, "running", keys)[0] ?? this.select(free, "waiting", keys)[0];
  }

  count(state: EntryState, conversationKey?: string): number {
    const sql = "SELECT count(*) AS n FROM inbox WHERE state = ? AND conversation = coalesce(?, conversation)";
    return this.db.get<{ n: number }>(sql, state, conversationKey ?? null)?.n ?? 0;
  }

  /** How many of this sender's messages in this conversation have been held since then. */
  countHeld(message: Message, since: number): number {
    const held = "state = 'held' AND conversation = ? AND sender = ? AND received_at >= ?";
    return this.select(held, conversationKeyOf(message), message.senderId, since).length;
  }

  /** How many messages a person sent between two times, by Lark's clock, so that a backlog is not taken for a burst. */
  countSent(senderId: string, from: number, to: number): number {
    const sql = "SELECT count(*) AS n FROM inbox WHERE sender = ? AND position BETWEEN ? AND ?";
    return this.db.get<{ n: number }>(sql, senderId, from, to)?.n ?? 0;
  }

  /** The language of the conversation in which this person last wrote. */
  lastLanguageOf(senderId: string): Language | undefined {
    const sql =
      "SELECT language FROM inbox JOIN conversations ON key = conversation WHERE sender = ? ORDER BY position DESC LIMIT 1";
    return this.db.get<{ language: Language }>(sql, senderId)?.language;
  }

  setState(id: number, state: EntryState): void {
    this.db.run("UPDATE inbox SET state = ? WHERE id = ?", state, id);
  }

  markStopped(id: number, reason: NonNullable<Entry["stopped"]>): void {
    this.db.run("UPDATE inbox SET stopped = ? WHERE id = ?", reason, id);
  }

  /** Its turn will run in this session, unless it has one already. */
  pin(id: number, sessionId: number): void {
    this.db.run("UPDATE inbox SET session = coalesce(session, ?) WHERE id = ?", sessionId, id);
  }

  start(id: number, sessionId: number): void {
    this.db.run("UPDATE inbox SET state = 'running', starts = starts + 1, session = ? WHERE id = ?", sessionId, id);
  }

  private select(where: string, ...values: (string | number)[]): Entry[] {
    return this.db.all<Row>(`SELECT * FROM inbox WHERE ${where}`, ...values).map((row) => ({
      id: row.id,
      conversationKey: row.conversation,
      message: JSON.parse(row.message),
      state: row.state,
      starts: row.starts,
      sessionId: row.session ?? undefined,
      stopped: row.stopped ?? undefined,
    }));
  }
}
