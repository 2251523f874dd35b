import { isUtf8 } from "node:buffer";

export const GBK_CHARACTER = /[\x81-\xfe][\x40-\x7e\x80-\xfe]/g;

/** GBK is told apart because the second byte of one of its characters can look like ASCII. */
export function encodingOf(file: Buffer): "binary" | "utf-8" | "gbk" | "unknown" {
  if (file.subarray(0, 8192).includes(0)) return "binary";
  if (isUtf8(file)) return "utf-8";
  const bytes = file.toString("latin1");
  const allPaired = !/[\x80-\xff]/.test(bytes.replace(GBK_CHARACTER, ""));
  return allPaired && /[\x81-\xfe]{2}/.test(bytes) ? "gbk" : "unknown";
}

/** How many items two sequences share at their start and, beyond those, at their end. */
export function sharedEnds<Item>(a: ArrayLike<Item>, b: ArrayLike<Item>): { head: number; tail: number } {
  const shorter = Math.min(a.length, b.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a[a.length - 1 - tail] === b[b.length - 1 - tail]) tail++;
  return { head, tail };
}
