import { systemClock } from "../clock.ts";
import type { Calls } from "./calls.ts";
import type { World } from "./world.ts";

/** Resolves with the first truthy value of `check`, which runs after each change. A throw counts as "not yet". */
export function until<T>(world: World, calls: Calls, check: () => T, timeoutMs: number): Promise<NonNullable<T>> {
  const timeout = new Error();
  return new Promise((resolve, reject) => {
    const look = () => {
      try {
        const value = check();
        if (!value) return;
        unsubscribe();
        cancel();
        resolve(value);
      } catch (error) {
        timeout.cause = error;
      }
    };
    const unsubscribe = world.onChange(look);
    const cancel = systemClock.after(timeoutMs, () => {
      unsubscribe();
      const last = calls.all.slice(-8).map(({ name, code, msg }) => `\n  ${name}: ${code ?? "no answer"} ${msg ?? ""}`);
      timeout.message = `Waited ${timeoutMs} ms for ${check}\nThe last calls to Lark:${last.join("")}`;
      reject(timeout);
    });
    look();
  });
}
