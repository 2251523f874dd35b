import { join } from "node:path";
import type { Clock } from "../clock.ts";
import { Cleanup } from "./cleanup.ts";
import { Conversations } from "./conversations.ts";
import { Database } from "./database.ts";
import { Facts } from "./facts.ts";
import { History } from "./history.ts";
import { Inbox } from "./inbox.ts";
import { Replies } from "./replies.ts";
import { ScheduleRows } from "./schedules.ts";
import { Sessions } from "./sessions.ts";

export type Store = ReturnType<typeof openStore>;

export function databaseFile(dataDir: string): string {
  return join(dataDir, "larkline.db");
}

export function openStore(dataDir: string, clock: Clock, options?: { readOnly: boolean }) {
  const db = Database.open(databaseFile(dataDir), options);
  return {
    conversations: new Conversations(db),
    inbox: new Inbox(db, clock),
    replies: new Replies(db, clock),
    sessions: new Sessions(db, clock, dataDir),
    history: new History(db, clock),
    schedules: new ScheduleRows(db),
    cleanup: new Cleanup(db),
    facts: new Facts(db),
    transaction: db.transaction.bind(db),
    durably: db.durably.bind(db),
    close: db.close.bind(db),
  };
}
