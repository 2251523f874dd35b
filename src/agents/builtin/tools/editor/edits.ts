/**
 * Edits that leave every other byte alone. Strings here hold one byte per character (latin1), so a file is never
 * decoded and encoded again. The model sees and writes LF; new lines take the ending of the line that they join.
 */
import { encodingOf, GBK_CHARACTER, sharedEnds } from "./bytes.ts";

/** The file's new content, and the line on which the change starts. */
export type Edit = { content: Buffer; line: number };

const BOM = "\xef\xbb\xbf";

const bytesOf = (text: string) => Buffer.from(text).toString("latin1");
const withLf = (bytes: string) => bytes.replaceAll("\r\n", "\n");
const lineAt = (bytes: string, offset: number) => bytes.slice(0, offset).split("\n").length;

export function replaceOnce(file: Buffer, oldText: string, newText: string): Edit {
  if (!oldText) throw new Error("old_str is empty. To add text, use insert or create.");
  const { bytes, isGbk } = editable(file, newText);
  const searched = isGbk ? bytes.replace(GBK_CHARACTER, "\xff\xff") : bytes;
  // A model that spells out a carriage return means the endings as it wrote them.
  const literal = oldText.includes("\r") && searched.includes(bytesOf(oldText));
  const normal = literal ? (text: string) => text : withLf;
  const [from, to] = [normal(bytesOf(oldText)), normal(bytesOf(newText))];
  const at = onlyMatch(normal(searched), from, isGbk);
  if (from === to) throw new Error("No change: new_str is the same as old_str.");

  // Lines quoted only as context stay out of the edit, and so keep their own endings.
  const { head, tail } = sharedEnds(from, to);
  const inFile = (offset: number) => (literal ? offset : offsetWithCr(bytes, offset));
  const [start, end] = [inFile(at + head), inFile(at + from.length - tail)];
  const added = to.slice(head, to.length - tail);
  return splice(bytes, start, end, literal ? added : added.replaceAll("\n", endingNear(bytes, start)));
}

export function insertLines(file: Buffer, afterLine: number, newText: string): Edit {
  const { bytes } = editable(file, newText);
  const top = bytes.startsWith(BOM) ? BOM.length : 0;
  const lines = bytes.slice(top).match(/[^\n]*\n|[^\n]+/g) ?? [];
  if (afterLine < 0 || afterLine > lines.length) throw new Error(`insert_line must be from 0 to ${lines.length}.`);
  const at = top + lines.slice(0, afterLine).join("").length;
  const ending = endingNear(bytes, at - 1);
  const added = withLf(bytesOf(newText)).replace(/\n$/, "").replaceAll("\n", ending);
  const followsOpenLine = afterLine > 0 && bytes[at - 1] !== "\n";
  return splice(bytes, at, at, followsOpenLine ? ending + added : added + ending);
}

function editable(file: Buffer, newText: string): { bytes: string; isGbk: boolean } {
  const encoding = encodingOf(file);
  if (encoding === "binary") throw new Error("This is a binary file, which cannot be edited as text.");
  if (encoding === "gbk" && /\P{ASCII}/u.test(newText)) {
    throw new Error("This file is in GBK, so only ASCII can be added to it. Convert it with iconv first.");
  }
  return { bytes: file.toString("latin1"), isGbk: encoding === "gbk" };
}

function onlyMatch(bytes: string, wanted: string, isGbk: boolean): number {
  const found: number[] = [];
  for (let at = bytes.indexOf(wanted); at >= 0 && found.length < 6; at = bytes.indexOf(wanted, at + 1)) found.push(at);
  const [first] = found;
  if (first === undefined) {
    const advice = isGbk ? "In a GBK file only ASCII can be matched." : "View the file and copy the text exactly.";
    throw new Error(`No match: old_str is not in the file. ${advice}`);
  }
  if (found.length === 1) return first;
  const lines = found.map((at) => lineAt(bytes, at)).join(", ");
  throw new Error(`Several matches: old_str occurs on lines that include ${lines}. Quote more of the text around it.`);
}

/** Turns an offset in `withLf(bytes)` into one in `bytes`, never between a CR and its LF. */
function offsetWithCr(bytes: string, offset: number): number {
  let moved = offset;
  for (let at = bytes.indexOf("\r\n"); at >= 0 && at < moved; at = bytes.indexOf("\r\n", at + 2)) moved++;
  return moved;
}

function endingNear(bytes: string, offset: number): string {
  const next = bytes.indexOf("\n", offset);
  return bytes[(next >= 0 ? next : bytes.lastIndexOf("\n")) - 1] === "\r" ? "\r\n" : "\n";
}

function splice(bytes: string, start: number, end: number, added: string): Edit {
  const content = Buffer.from(bytes.slice(0, start) + added + bytes.slice(end), "latin1");
  return { content, line: lineAt(bytes, start) };
}
