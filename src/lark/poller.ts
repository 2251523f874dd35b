/** The `poll` transport's ears: it reads the watched chats' history over and over, since it gets no events. */
import { type Clock, HOUR, pause, SECOND } from "../clock.ts";
import { messageOf } from "../errors.ts";
import type { Log } from "../log.ts";
import type { Conversations } from "../store/conversations.ts";
import type { LarkApi } from "./api.ts";
import type { CatchUp } from "./catch-up.ts";
import type { ConnectionStatus } from "./connection.ts";

const FASTEST = 3 * SECOND;
const SLOWEST = 30 * SECOND;

type Parts = {
  chats: readonly string[];
  /** Without it, polling slows down while a chat is idle. */
  intervalMs?: number;
  api: LarkApi;
  catchUp: CatchUp;
  conversations: Conversations;
  clock: Clock;
  log: Log;
};

export class Poller {
  private readonly startedAt: number;
  private readonly problems = new Map<string, string>();

  constructor(private readonly parts: Parts) {
    this.startedAt = parts.clock.now();
  }

  get status(): ConnectionStatus {
    const [problem] = this.problems.values();
    return { state: problem ? "reconnecting" : "connected", since: this.startedAt, problem };
  }

  /** Resolves once `signal` has aborted. */
  async keepPolling(signal: AbortSignal): Promise<void> {
    const { chats, intervalMs, conversations, clock } = this.parts;
    const watch = async (chatId: string) => {
      while (!signal.aborted) {
        await this.poll(chatId, signal);
        const idle =
          clock.now() - Math.max(this.startedAt, ...conversations.inChat(chatId).map(({ activeAt }) => activeAt));
        await pause(clock, intervalMs ?? Math.min(SLOWEST, Math.max(FASTEST, idle / 20)), signal);
      }
    };
    await Promise.all(chats.map(watch));
  }

  /** Resolves to whether every chat could be read. */
  async pollOnce(signal: AbortSignal): Promise<boolean> {
    await Promise.all(this.parts.chats.map((chatId) => this.poll(chatId, signal)));
    return this.problems.size === 0;
  }

  private async poll(chatId: string, signal: AbortSignal): Promise<void> {
    const { api, catchUp, conversations, clock, log } = this.parts;
    try {
      // A chat that is new to us starts from now.
      if (!conversations.get(chatId))
        conversations.touch({ chatId, chatType: await api.chatType(chatId) }, "en", this.startedAt);
      for (const { key, threadId, activeAt } of conversations.inChat(chatId)) {
        if (!threadId || clock.now() - activeAt < HOUR) await catchUp.read(key);
      }
      this.problems.delete(chatId);
    } catch (error) {
      if (signal.aborted) return;
      this.problems.set(chatId, messageOf(error));
      log.error(`Could not fetch the messages of ${chatId}: ${messageOf(error)}`);
    }
  }
}
