/** What the model sees of a file or folder. Whatever is cut says how to get the rest. */
import type { Entry } from "../../../../sandbox/sandbox.ts";
import { encodingOf } from "./bytes.ts";

const MOST_CHARACTERS = 16_000;
const LONGEST_LINE = 2000;
const MOST_ENTRIES = 200;

export function viewFile(file: Buffer, [first = 1, last = -1]: readonly number[]): string {
  const encoding = encodingOf(file);
  if (encoding === "binary") return `This is a binary file of ${file.length} bytes, which cannot be shown as text.`;
  const lines = linesOf(file);
  if (lines.length === 0) return "The file is empty.";
  if (first < 0 || first > lines.length || (last !== -1 && last < Math.max(first, 1))) {
    throw new Error(`view_range must be [first, last], in order, within the file's ${lines.length} lines.`);
  }
  const note = encoding === "utf-8" ? "" : `[Not UTF-8${encoding === "gbk" ? ": shown as GBK" : ""}.]\n`;
  return note + numbered(lines, Math.max(first, 1), last === -1 ? lines.length : last);
}

export function viewAround(file: Buffer, line: number): string {
  return numbered(linesOf(file), Math.max(line - 2, 1), line + 4);
}

export function viewFolder(entries: readonly Entry[]): string {
  if (entries.length === 0) return "The directory is empty.";
  // One crowded subfolder must not push its siblings out of the list.
  const fitting = entries.length > MOST_ENTRIES ? entries.filter((entry) => !entry.path.includes("/")) : entries;
  const rows = fitting.slice(0, MOST_ENTRIES).map((entry) => entry.path + (entry.kind === "folder" ? "/" : ""));
  const hidden = entries.length - rows.length;
  if (hidden > 0) rows.push(`[${hidden} more entries. View a subdirectory, or use ls.]`);
  return rows.join("\n");
}

function linesOf(file: Buffer): string[] {
  const lines = new TextDecoder(encodingOf(file) === "gbk" ? "gbk" : "utf-8").decode(file).split(/\r?\n/);
  return lines.at(-1) === "" ? lines.slice(0, -1) : lines;
}

function numbered(lines: readonly string[], first: number, last: number): string {
  const rows: string[] = [];
  let size = 0;
  for (const line of lines.slice(first - 1, last)) {
    const number = first + rows.length;
    const row = `${number}\t${shortened(line, number)}`;
    size += row.length + 1;
    if (size > MOST_CHARACTERS) {
      rows.push(`[The file has ${lines.length} lines. Continue with view_range [${number}, ${last}].]`);
      break;
    }
    rows.push(row);
  }
  return rows.join("\n");
}

function shortened(line: string, number: number): string {
  if (line.length <= LONGEST_LINE) return line;
  const kept = line.slice(0, LONGEST_LINE).replace(/\p{Surrogate}$/u, "");
  return `${kept}[… ${line.length - kept.length} more characters. See them with: sed -n ${number}p FILE]`;
}
