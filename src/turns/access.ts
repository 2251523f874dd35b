/** Who may do what. Typed commands, buttons and scheduled jobs all ask here. */
import { BUILTIN } from "../agents/roster.ts";
import type { Message } from "../chat.ts";
import type { Config } from "../config/config.ts";
import type { Identity } from "../lark/transport.ts";
import type { Facts } from "../store/facts.ts";

export class Access {
  constructor(
    private readonly config: Pick<Config, "access" | "agents" | "mcp_servers">,
    private readonly facts: Facts,
    private readonly identity: Identity,
  ) {}

  get owner(): string | undefined {
    return this.config.access.owner ?? this.identity.userId ?? this.facts.get(`owner:${this.identity.appId}`);
  }

  pair(personId: string): void {
    this.facts.set(`owner:${this.identity.appId}`, personId);
  }

  isOwner(personId: string): boolean {
    return personId === this.owner;
  }

  isLetIn(personId: string, chatId: string): boolean {
    return this.isOwner(personId) || this.granted().some((id) => id === personId || id === chatId);
  }

  /** Stopping, steering and retrying a turn, and answering its coding agent. */
  mayControl(personId: string, asked: Message): boolean {
    return personId === asked.senderId || this.isOwner(personId);
  }

  mayUseAgent(personId: string, name: string): boolean {
    return name === BUILTIN || this.isOwner(personId) || (this.config.agents[name]?.users.includes(personId) ?? false);
  }

  mcpServersFor(personId: string): string[] {
    return Object.entries(this.config.mcp_servers)
      .filter(([, { users }]) => this.isOwner(personId) || users.includes(personId) || users.includes("all"))
      .map(([name]) => name);
  }

  /** The people and groups that are let in, besides the owner. */
  granted(): string[] {
    const grants = this.facts.get("grants") ?? {};
    const { users, groups } = this.config.access;
    return [...new Set([...users, ...groups, ...Object.keys(grants)])].filter(
      (id) => grants[id] !== false && id !== this.owner,
    );
  }

  grant(id: string, allowed: boolean): void {
    this.facts.set("grants", { ...this.facts.get("grants"), [id]: allowed });
    if (!allowed) this.askAgain(id);
  }

  /** Takes back every Always that was given for this person, or in this chat. */
  askAgain(id: string): void {
    this.facts.deleteMatching(`always:${id}:*`);
    this.facts.deleteMatching(`always:*:${id}`);
  }
}
