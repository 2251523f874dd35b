/** Small things worth keeping across restarts. The type below lists them all. */
import type { Database } from "./database.ts";

type Schema = {
  /** Marks this data folder's processes and idempotency keys. */
  installation: string;
  /** When a stranger was last told that they have no access. */
  [key: `refused:${string}`]: number;
  /** An app's owner, if the pairing code made them so. A person's open_id differs from app to app. */
  [key: `owner:${string}`]: string;
  /** What /allow and /revoke decided, by open_id or chat id. It outranks the configuration. */
  grants: Record<string, boolean>;
  /** The owner pressed Ignore for this person. */
  [key: `ignored:${string}`]: true;
  /** The owner pressed Always for this person's commands, as `always:<person>:<chat>`. */
  [key: `always:${string}`]: true;
  /** For those who knocked or were let in, so that the owner can tell them apart. */
  [key: `name:${string}`]: string;
  [key: `zone:${string}`]: string;
  /** This chat's transcript has been looked for. */
  [key: `transcript:${string}`]: true;
  /** By month, as 2026-01. */
  [key: `usage:${string}`]: { calls: number; tokens: number };
};

export class Facts {
  constructor(private readonly db: Database) {}

  get<Key extends keyof Schema>(key: Key): Schema[Key] | undefined {
    const row = this.db.get<{ value: string }>("SELECT value FROM facts WHERE key = ?", key);
    return row && JSON.parse(row.value);
  }

  set<Key extends keyof Schema>(key: Key, value: Schema[Key]): Schema[Key] {
    this.db.run("INSERT OR REPLACE INTO facts (key, value) VALUES (?, ?)", key, JSON.stringify(value));
    return value;
  }

  /** In `pattern`, * stands for anything. */
  deleteMatching(pattern: keyof Schema): void {
    this.db.run("DELETE FROM facts WHERE key GLOB ?", pattern);
  }
}
