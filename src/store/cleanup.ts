/** The only deletions that span tables. */
import type { Database } from "./database.ts";

export class Cleanup {
  constructor(private readonly db: Database) {}

  /** Forgets finished messages and replies from before `time`. History, and what is unfinished, stay. */
  pruneBefore(time: number): void {
    this.db.transaction(() => {
      this.db.run("DELETE FROM inbox WHERE state IN ('done', 'held') AND received_at < ?", time);
      this.db.run("DELETE FROM replies WHERE state IN ('delivered', 'undelivered') AND created_at < ?", time);
      this.db.run("DELETE FROM facts WHERE key LIKE 'refused:%' AND CAST(value AS INTEGER) < ?", time);
    });
  }

  /** Erases every stored word of a conversation. Message ids stay, so that nothing is run again. */
  eraseHistory(conversationKey: string): void {
    this.db.durably(() => {
      this.db.run(
        `DELETE FROM history_search WHERE rowid IN
         (SELECT history.id FROM history JOIN sessions ON sessions.id = history.session WHERE conversation = ?)`,
        conversationKey,
      );
      // A deleted row's words stay in the index until it is rewritten.
      this.db.run("INSERT INTO history_search (history_search) VALUES ('optimize')");
      this.db.run("DELETE FROM sessions WHERE conversation = ?", conversationKey);
      this.db.run(
        "DELETE FROM replies WHERE conversation = ? AND state IN ('delivered', 'undelivered')",
        conversationKey,
      );
      this.db.run(
        `UPDATE inbox SET state = 'done', message = json_patch(message, '{"text":"","attachments":[],"mentions":[],"earlier":null}')
         WHERE conversation = ? AND state IN ('done', 'held')`,
        conversationKey,
      );
    });
    this.db.checkpoint();
  }
}
