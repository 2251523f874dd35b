// The record of what the app asked for, and the faults that wait for it.
import type { Json } from "./json.ts";
import type { World } from "./world.ts";

export interface Call {
  name: string;
  method: string;
  path: string;
  query: Record<string, string>;
  body: Json;
  /** Lark's code, or the status of a bare HTTP error. Absent until the call has been handled. */
  code?: number;
  msg?: string;
  at: number;
}

export type Fault =
  | { code: number; status?: number; msg?: string }
  /** A bare HTTP error, as from a gateway. */
  | { status: number }
  /** The call takes effect, and then the connection breaks. */
  | "lose_response"
  | "hang"
  /** The call is handled once the promise settles. */
  | { hold: Promise<unknown> };

export type CallFilter = string | string[] | ((call: Call) => boolean);

/** What is left of a fault once any waiting is over. */
export type Failure = Exclude<Fault, { hold: unknown }>;

export class Calls {
  readonly all: Call[] = [];
  private readonly faults = new Set<{ filter: CallFilter; fault: Fault; left: number }>();

  constructor(private readonly world: World) {}

  fail(filter: CallFilter, fault: Fault, times = 1): () => void {
    const planned = { filter, fault, left: times };
    if (times > 0) this.faults.add(planned);
    return () => void this.faults.delete(planned);
  }

  /** Records a call. Resolves, once no fault holds it back, with the way in which it must fail. */
  async arrive(call: Call): Promise<Failure | undefined> {
    this.all.push(call);
    const fault = this.takeFault(call);
    this.world.changed();
    if (typeof fault !== "object" || !("hold" in fault)) return fault;
    await Promise.allSettled([fault.hold]);
    return undefined;
  }

  finish(call: Call, code: number, msg?: string): void {
    Object.assign(call, { code, msg });
    this.world.changed();
  }

  private takeFault(call: Call): Fault | undefined {
    for (const planned of this.faults) {
      const { filter } = planned;
      if (typeof filter === "function" ? !filter(call) : ![filter].flat().includes(call.name)) continue;
      if (--planned.left <= 0) this.faults.delete(planned);
      return planned.fault;
    }
    return undefined;
  }
}
