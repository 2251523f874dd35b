/**
 * All that larkline says leaves through here: stored first, then delivered, through faults and restarts.
 * A reply's key names it for good, so saying the same thing twice sends it once.
 */
import type { Address } from "../chat.ts";
import { backoff, MINUTE, pause, SECOND, settlesWithin } from "../clock.ts";
import { messageOf } from "../errors.ts";
import { problemOf } from "../lark/errors.ts";
import type { Secrets } from "../secrets.ts";
import type { ReplyFile, StoredReply, View } from "../store/replies.ts";
import type { Store } from "../store/store.ts";
import { wordsIn } from "../words/words.ts";
import { Bubble, type ReplyParts } from "./bubble.ts";
import { Delivery, NO_PROGRESS } from "./delivery.ts";
import { Writer } from "./writer.ts";

/** With the backoff, about half an hour: inside the hour for which Lark honours an idempotency key. */
const ATTEMPTS = 16;

/** How long an answer waits for the one before it in its conversation. */
const PATIENCE = 30 * SECOND;

const REVIVAL_INTERVAL = 10 * MINUTE;

export type Post = { key: string; address: Address; view: View; files?: readonly ReplyFile[]; turn?: number };

export class Outbox {
  private readonly writers = new Map<string, { writer: Writer; to: string }>();
  private readonly deliveries = new Map<string, { done: Promise<void>; order?: string }>();
  private reviveAfter = 0;
  private readonly closing = new AbortController();

  constructor(private readonly parts: ReplyParts & { secrets: Secrets; transaction: Store["transaction"] }) {}

  /** The writer of a live reply, the same one each time. `post` with the same key ends it. */
  writer(key: string, address: Address, turn?: number): Writer {
    const known = this.writers.get(key);
    if (known) return known.writer;
    const previous = [...this.writers.values()].findLast(({ to }) => to === address.conversationKey);
    const writer = new Writer(this.parts, this.parts.replies.ensure(key, address, turn), previous?.writer.opened);
    this.writers.set(key, { writer, to: address.conversationKey ?? address.to });
    return writer;
  }

  /** Stores a reply's final content. Delivery starts once the caller's transaction, if any, has ended. */
  post({ key, address, view, files = [], turn }: Post): void {
    const { replies, secrets, transaction } = this.parts;
    transaction(() => {
      const reply = replies.ensure(key, address, turn);
      if (reply.state === "live")
        replies.setContent(
          reply.id,
          secrets.redact(view),
          files.map((file) => ({ ...file, data: secrets.redactBytes(file.data) })),
        );
    });
    queueMicrotask(() => this.start(replies.get(key)));
  }

  /** Says an earlier reply again, as a new message. If it never landed, its bubble is closed and it counts as delivered. */
  repeat(old: StoredReply, key: string, address: Address): void {
    const { replies } = this.parts;
    this.post({ key, address, view: { text: "", ...old.view, alert: undefined }, files: replies.files(old.id) });
    if (old.state !== "undelivered") return;
    replies.setProgress(old.id, {
      ...NO_PROGRESS,
      ...old.progress,
      attempts: 0,
      sent: Number.MAX_SAFE_INTEGER,
      bubbleLeft: !old.progress?.sent,
    });
    replies.setState(old.id, "pending");
    queueMicrotask(() => this.start(replies.get(old.key)));
  }

  /** Takes up the deliveries that the last run left. */
  resume(): void {
    const { replies } = this.parts;
    for (const reply of replies.inState("pending")) this.start(reply);
    // A live reply without a turn is a question, and whatever asked it is gone.
    for (const { key, address, turn } of replies.inState("live")) {
      if (turn === undefined) this.post({ key, address, view: { text: wordsIn(address.language).lapsed } });
    }
    this.revive();
  }

  /** Gives one more try to each reply that was given up on with its card still open. Writing a card twice does no harm. */
  private revive(): void {
    const { replies, clock } = this.parts;
    if (clock.now() < this.reviveAfter) return;
    this.reviveAfter = clock.now() + REVIVAL_INTERVAL;
    for (const reply of replies.inState("undelivered")) {
      if (!reply.bubble?.messageId || (reply.progress?.sent && !reply.progress.bubbleLeft)) continue;
      replies.setState(reply.id, "pending");
      this.start({ ...reply, state: "pending" });
    }
  }

  /** Resolves when nothing is being delivered. */
  async idle(): Promise<void> {
    do await Promise.all([...this.deliveries.values()].map(({ done }) => done));
    while (this.deliveries.size > 0);
  }

  /** Gives each delivery one last try, for `graceMs` at most. What is left stays stored for the next start. */
  async close(graceMs: number): Promise<void> {
    this.closing.abort();
    const sealed = [...this.writers.values()].map(({ writer }) => writer.seal());
    await settlesWithin(this.parts.clock, graceMs, Promise.all([this.idle(), ...sealed]));
  }

  private start(reply: StoredReply | undefined): void {
    if (reply?.state !== "pending" || this.deliveries.has(reply.key)) return;
    const order = reply.turn === undefined ? undefined : reply.address.conversationKey;
    const previous =
      order === undefined ? undefined : [...this.deliveries.values()].findLast((other) => other.order === order);
    const done = this.deliver(reply, previous?.done)
      .catch((error) => this.parts.log.error(`A reply is left for the next start: ${messageOf(error)}`))
      .finally(() => this.deliveries.delete(reply.key));
    this.deliveries.set(reply.key, { done, order });
  }

  private async deliver(reply: StoredReply, previous?: Promise<void>): Promise<void> {
    const { replies, clock, log } = this.parts;
    const writer = this.writers.get(reply.key)?.writer;
    await writer?.seal();
    this.writers.delete(reply.key);
    if (previous) await settlesWithin(clock, PATIENCE, previous);

    const delivery = new Delivery(
      this.parts,
      reply,
      reply.view ?? { text: "" },
      writer?.bubble ?? new Bubble(this.parts, reply),
    );
    for (let attempts = delivery.progress.attempts + 1; ; attempts++) {
      try {
        await delivery.attempt();
        replies.setState(reply.id, "delivered");
        return this.revive(); // Lark is taking calls.
      } catch (error) {
        if (problemOf(error) !== "passing" || attempts >= ATTEMPTS) {
          const problem =
            problemOf(error) === "quota"
              ? `the month's Lark API quota is used up: ${messageOf(error)}`
              : messageOf(error);
          log.error(
            `A reply to ${reply.address.to} could not be delivered: ${problem}. It is stored; /last in that chat sends it again.`,
          );
          this.reviveAfter = clock.now() + REVIVAL_INTERVAL;
          return replies.setState(reply.id, "undelivered", problem);
        }
        delivery.save({ attempts });
        if (this.closing.signal.aborted) return;
        log.warn(`A reply to ${reply.address.to} is delayed (attempt ${attempts} of ${ATTEMPTS}): ${messageOf(error)}`);
        await pause(clock, backoff(attempts - 1, 5 * MINUTE), this.closing.signal);
      }
    }
  }
}
