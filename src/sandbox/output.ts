/** Collects a command's output in bounded memory, and makes it fit for a model to read. */

const SHOWN_EACH_END = 8000;
/** More is kept than is shown, because escapes take no room once they are removed. */
const KEPT_EACH_END = 4 * SHOWN_EACH_END;

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the terminal's escape sequences
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g;
const UNPRINTABLE = /[^\P{Cc}\t\n\r]/gu;

export class Output {
  private head: Buffer = Buffer.alloc(0);
  private tail: Buffer = Buffer.alloc(0);
  private total = 0;

  add(chunk: Buffer): void {
    this.total += chunk.length;
    const room = KEPT_EACH_END - this.head.length;
    if (room > 0) this.head = Buffer.concat([this.head, chunk.subarray(0, room)]);
    const rest = chunk.subarray(room);
    const joined = rest.length >= KEPT_EACH_END ? rest : Buffer.concat([this.tail, rest]);
    this.tail = joined.subarray(-KEPT_EACH_END);
  }

  text(): string {
    const dropped = this.total - this.head.length - this.tail.length;
    if (dropped > 0) return abridge(clean(this.head), clean(this.tail), this.total);
    const whole = clean(Buffer.concat([this.head, this.tail]));
    return whole.length <= 2 * SHOWN_EACH_END ? whole.toString() : abridge(whole, whole, whole.length);
  }
}

function clean(raw: Buffer): Buffer {
  return Buffer.from(raw.toString().replace(ESCAPES, "").replace(UNPRINTABLE, "\ufffd"));
}

function abridge(start: Buffer, end: Buffer, total: number): string {
  const head = start.subarray(0, characterStart(start, SHOWN_EACH_END));
  const tail = end.subarray(characterStart(end, Math.max(0, end.length - SHOWN_EACH_END)));
  return `${head}\n[... ${total - head.length - tail.length} bytes omitted ...]\n${tail}`;
}

function characterStart(text: Buffer, offset: number): number {
  let start = offset;
  while (((text[start] ?? 0) & 0xc0) === 0x80) start--;
  return start;
}
