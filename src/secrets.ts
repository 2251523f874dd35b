/** Shorter values, such as the key "EMPTY", are placeholders; hiding them would mangle ordinary text. */
const SHORTEST_SECRET = 8;

/** The values that must reach no log and no chat. */
export class Secrets {
  readonly values: string[] = [];

  constructor(values: readonly (string | undefined)[]) {
    for (const value of values) this.add(value);
  }

  add(value: string | undefined): void {
    if (value && value.length >= SHORTEST_SECRET && !this.values.includes(value)) this.values.push(value);
  }

  /** Hides them in JSON text. */
  redactJson(json: string): string {
    return this.values.reduce((text, value) => text.replaceAll(JSON.stringify(value).slice(1, -1), "[secret]"), json);
  }

  /** Hides them in every string of a plain value. */
  redact<T>(value: T): T {
    const hide = (text: string) => this.values.reduce((rest, secret) => rest.replaceAll(secret, "[secret]"), text);
    return JSON.parse(JSON.stringify(value, (_, item) => (typeof item === "string" ? hide(item) : item)));
  }
}
