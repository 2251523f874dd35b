// Events are pushed until they are acknowledged. A callback is pushed once.
import { HOUR, MINUTE, SECOND } from "../../clock.ts";
import type { Json } from "../json.ts";
import { newId, TENANT, type World } from "../world.ts";
import type { Answer, Connections, Subject } from "./connections.ts";

const REDELIVERY = [15 * SECOND, 5 * MINUTE, HOUR, 6 * HOUR];

export class Events {
  constructor(
    private readonly world: World,
    private readonly connections: Connections,
  ) {}

  /** `event` is called for each try, since a message that was recalled meanwhile arrives without its content. */
  emit(subject: Subject, event: () => Json): void {
    const header = this.header(subject, String(this.world.clock.now()));
    const attempt = async (tries: number) => {
      const retry = () => {
        const delay = REDELIVERY[tries];
        if (delay !== undefined) this.world.after(delay, () => void attempt(tries + 1));
      };
      if (this.connections.count === 0) return this.world.quirks.redeliver ? retry() : undefined;
      const answer = await this.connections.push({ schema: "2.0", header, event: event() }, subject);
      if (answer?.code !== 200) retry();
    };
    void attempt(0);
  }

  callback(subject: Subject, event: Json): Promise<Answer | undefined> {
    const microseconds = `${this.world.clock.now()}000`;
    return this.connections.push({ schema: "2.0", header: this.header(subject, microseconds), event }, subject);
  }

  private header({ eventType }: Subject, create_time: string): Json {
    const { appId } = this.world;
    return { event_id: newId(""), event_type: eventType, create_time, token: "", app_id: appId, tenant_key: TENANT };
  }
}
