export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The JSON object in `text`, if it holds exactly one. */
export function parseRecord(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** A copy without lone surrogates, which many servers refuse. Cutting a string through an emoji makes one. */
export function wellFormed<Value>(value: Value): Value {
  if (typeof value === "string") return value.replace(/\p{Surrogate}/gu, "\ufffd") as Value;
  if (Array.isArray(value)) return value.map(wellFormed) as Value;
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(wellFormed)) as Value;
}
