/** Connects what Lark says, by event or in history, to the intake. */
import type { Message } from "../../chat.ts";
import { type Clock, pause, SECOND } from "../../clock.ts";
import type { Desk } from "../../commands/desk.ts";
import type { Config } from "../../config/config.ts";
import type { LarkApi } from "../../lark/api.ts";
import { CatchUp } from "../../lark/catch-up.ts";
import { Connection, type ConnectionStatus } from "../../lark/connection.ts";
import { Poller } from "../../lark/poller.ts";
import type { Identity, Transport } from "../../lark/transport.ts";
import type { Log } from "../../log.ts";
import type { Store } from "../../store/store.ts";
import type { Access } from "../../turns/access.ts";
import type { Intake } from "../../turns/intake.ts";
import type { Lanes } from "../../turns/lanes.ts";

/** Missed messages go first, so turns wait for the connection and for history; but no longer than this for either. */
const CATCH_UP_PATIENCE = 10 * SECOND;

type Parts = {
  config: Config;
  store: Store;
  transport: Transport;
  identity: Identity;
  api: LarkApi;
  access: Access;
  intake: Intake;
  lanes: Lanes;
  desk: Desk;
  clock: Clock;
  log: Log;
  signal: AbortSignal;
};

export type Hearing = {
  status(): ConnectionStatus;
  /** Resolves once the signal has aborted; or, for one pass of polling, after that pass. */
  listen(): Promise<void>;
};

export function listenToEvents(parts: Parts): Hearing {
  const { store, transport, identity, intake, lanes, desk, clock, log, signal } = parts;
  const receive = (message: Message) => intake.receive(message);
  const catchUp = new CatchUp({ ...parts, conversations: store.conversations, receive });
  const connection = new Connection(transport, identity.botId, clock, log);
  const patiently = (work: Promise<void>) => {
    const done = new AbortController();
    return Promise.race([work, pause(clock, CATCH_UP_PATIENCE, done.signal)]).finally(() => done.abort());
  };
  intake.onActivity = (key) => catchUp.noteActivity(key);
  return {
    status: () => connection.status,
    async listen() {
      void pause(clock, CATCH_UP_PATIENCE, signal).then(() => lanes.start());
      const connected = () => {
        for (const { key, done } of catchUp.readAll()) void lanes.hold(key, patiently(done));
        lanes.start();
      };
      await connection.keepOpen(
        {
          connected,
          message: receive,
          click: (click) => desk.click(click),
          recalled: (id) => intake.recalled(id),
          joined: (chatId) => intake.joined(chatId),
        },
        signal,
      );
    },
  };
}

export function pollHistory(parts: Parts, onePass: boolean): Hearing {
  const { config, store, access, intake, lanes, log, signal } = parts;
  const { chats, poll_interval } = config.lark;
  // A watched chat needs no mention from those who are let in. Others in it are not talking to the bot.
  const receive = (message: Message) =>
    intake.receive({ ...message, addressed: message.addressed || access.isLetIn(message.senderId, message.chatId) });
  const catchUp = new CatchUp({ ...parts, conversations: store.conversations, receive });
  const poller = new Poller({
    ...parts,
    chats,
    intervalMs: poll_interval && poll_interval * SECOND,
    catchUp,
    conversations: store.conversations,
  });
  return {
    status: () => poller.status,
    async listen() {
      log.info(`Watching ${chats.join(", ")}.`);
      if (onePass) await poller.pollOnce(signal);
      lanes.start();
      if (!onePass) await poller.keepPolling(signal);
    },
  };
}
