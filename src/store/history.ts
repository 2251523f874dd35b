/** The built-in agent's messages, only ever appended. A session's window is the part that the model still sees. */
import type { Clock } from "../clock.ts";
import type { Database } from "./database.ts";

export type HistoryItem<Message> = { message: Message; tokens: number; turn?: number };

export class History {
  constructor(
    private readonly db: Database,
    private readonly clock: Clock,
  ) {}

  window<Message>(sessionId: number): HistoryItem<Message>[] {
    return this.db
      .all<{ message: string; tokens: number; turn: number | null }>(
        `SELECT message, tokens, turn FROM history
         WHERE session = ? AND id >= (SELECT window_start FROM sessions WHERE id = ?) ORDER BY id`,
        sessionId,
        sessionId,
      )
      .map((row) => ({ message: JSON.parse(row.message), tokens: row.tokens, turn: row.turn ?? undefined }));
  }

  append(sessionId: number, item: HistoryItem<unknown>): void {
    this.db.run(
      "INSERT INTO history (session, turn, message, tokens, created_at) VALUES (?, ?, ?, ?, ?)",
      sessionId,
      item.turn ?? null,
      JSON.stringify(item.message),
      item.tokens,
      this.clock.now(),
    );
  }

  /** Starts the window afresh with `items`. What it held stays stored. */
  replaceWindow(sessionId: number, items: readonly HistoryItem<unknown>[]): void {
    this.db.transaction(() => {
      this.db.run(
        "UPDATE sessions SET window_start = (SELECT coalesce(max(id), 0) + 1 FROM history) WHERE id = ?",
        sessionId,
      );
      for (const item of items) this.append(sessionId, item);
    });
  }
}
