/** Each conversation's sandbox and undo log, kept from one turn to the next. */
import type { Clock } from "../../clock.ts";
import type { Deployment, Place, Sandbox } from "../../sandbox/sandbox.ts";
import { UndoLog } from "./tools/editor.ts";

export type Bench = { sandbox: Sandbox; undo: UndoLog };

export class Benches {
  private readonly open = new Map<string, Bench & { place: string; cancelExpiry?: () => void }>();

  /** A bench that has not been used for `keepMs` is forgotten. Its shell closes itself long before. */
  constructor(
    private readonly deployment: Deployment,
    private readonly clock: Clock,
    private readonly keepMs: number,
  ) {}

  async take(key: string, place: Place): Promise<Bench> {
    const described = JSON.stringify(place);
    if (this.open.get(key)?.place !== described) await this.discard(key);
    const bench = this.open.get(key) ?? { sandbox: this.deployment.open(place), undo: new UndoLog(), place: described };
    bench.cancelExpiry?.();
    this.open.set(key, bench);
    return bench;
  }

  putBack(key: string): void {
    const bench = this.open.get(key);
    if (bench) bench.cancelExpiry = this.clock.after(this.keepMs, () => void this.discard(key).catch(() => {}));
  }

  async discard(key: string): Promise<void> {
    const bench = this.open.get(key);
    this.open.delete(key);
    bench?.cancelExpiry?.();
    await bench?.sandbox.close();
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.open.keys()].map((key) => this.discard(key)));
  }
}
