/** The agents that a conversation can use, and where each would work for it. */
import { join } from "node:path";
import type { Conversation } from "../chat.ts";
import type { Deployment, Files } from "../sandbox/sandbox.ts";
import type { SessionOwner } from "../store/sessions.ts";
import { idAsFileName } from "../text.ts";
import type { Agent } from "./agent.ts";

export const BUILTIN = "builtin";

export type Member = {
  agent: Agent;
  /** Where it works: the configured deployment for the built-in agent, the host for a coding agent. */
  deployment: Deployment;
  /** The one workspace of all conversations, where the deployment has no other. */
  sharedWorkspace?: string;
  /** Whether /agent lists it. A preset is listed once it is installed. */
  listed(): boolean;
};

export type Assignment = Member & {
  name: string;
  workspace: string;
  /** What the agent can reach of the workspace, and nothing outside it. */
  files: Files;
  sessionOwner: SessionOwner;
};

export class Roster {
  constructor(
    private readonly members: ReadonlyMap<string, Member>,
    private readonly defaultName: string,
  ) {}

  names(): string[] {
    return [...this.members].flatMap(([name, member]) => (name === this.defaultName || member.listed() ? [name] : []));
  }

  /** The agent's name as it is spelt here. */
  find(typed: string): string | undefined {
    return [...this.members.keys()].find((name) => name.toLowerCase() === typed.toLowerCase());
  }

  /** An agent that has left the configuration gives way to the default one. */
  assign(conversation: Conversation): Assignment {
    const name = conversation.agent && this.members.has(conversation.agent) ? conversation.agent : this.defaultName;
    const member = this.members.get(name);
    if (!member) throw new Error(`There is no agent named ${name}.`);
    const { deployment } = member;
    const { workspaces } = deployment;
    const own = idAsFileName(conversation.key);
    const workspace =
      conversation.folder ??
      member.sharedWorkspace ??
      (workspaces.startsWith("/") ? `${workspaces}/${own}` : join(workspaces, own));
    return {
      ...member,
      name,
      workspace,
      files: deployment.open({ workspace, trusted: false }).files.within(workspace),
      sessionOwner: { conversationKey: conversation.key, agent: name, workspace },
    };
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.members.values()].map(({ agent }) => agent.close()));
  }
}
