/** MCP over a child's pipes. The SDK's own transport would start it unmarked, and leave its descendants running. */
import { ReadBuffer, serializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import type { McpServerEntry } from "../../../../config/schema.ts";
import { messageOf } from "../../../../errors.ts";
import { resolveCommand } from "../../../../process/command.ts";
import type { Spawned, Spawner } from "../../../../process/spawner.ts";
import { expandHome } from "../../../../text.ts";

const STDERR_KEPT = 2000;

export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  stderr = "";
  private readonly buffer = new ReadBuffer();
  private spawned?: Spawned;
  private closing?: Promise<void>;

  constructor(
    private readonly entry: McpServerEntry,
    private readonly spawner: Spawner,
  ) {}

  async start(): Promise<void> {
    const { command = "", args, env } = this.entry;
    const { machine } = this.spawner;
    const argv = resolveCommand([expandHome(command), ...args], { ...machine, env: { ...machine.env, ...env } });
    if (!argv) throw new Error(`The program "${command}" was not found.`);
    this.spawned = this.spawner.spawn(argv, { env });
    const { child, exited } = this.spawned;
    child.stdout.on("data", (chunk: Buffer) => this.receive(chunk));
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => this.remember(chunk));
    exited.then(() => this.close()).catch((error) => this.remember(messageOf(error)));
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.spawned?.child.stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    this.closing ??= this.end().finally(() => this.onclose?.());
    return this.closing;
  }

  private async end(): Promise<void> {
    // A server behind `docker run -i` is no descendant of ours. It ends with its input.
    this.spawned?.child.stdin.end();
    await this.spawned?.kill();
  }

  private receive(chunk: Buffer): void {
    try {
      this.buffer.append(chunk);
    } catch {
      // A message outgrew the buffer. Ending the server fails its call now, instead of at the timeout.
      this.close().catch((error) => this.remember(messageOf(error)));
    }
    for (;;) {
      try {
        const message = this.buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Many servers print a banner among their messages.
      }
    }
  }

  private remember(text: string): void {
    this.stderr = (this.stderr + text).slice(-STDERR_KEPT);
  }
}
