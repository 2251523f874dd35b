import { localTime } from "../schedules/time.ts";
import { betweenTurns, bullets, type Call, type Command, Refusal } from "./command.ts";

const LISTED = 15;

/** What was asked before it is still answered in the old session. */
export const newSession: Command = {
  name: "new",
  run({ store, assignment, conversation, session, message, words }) {
    store.transaction(() => {
      for (const { id } of store.inbox.unfinished(conversation.key, message?.sentAt)) store.inbox.pin(id, session.id);
      store.sessions.start(assignment.sessionOwner);
    });
    return words.newSession;
  },
};

export const sessions: Command = { name: "sessions", run: list };

export const resume: Command = {
  name: "resume",
  usage: "NUMBER",
  async run(call) {
    const { store, assignment, words, args } = call;
    if (!args) return list(call);
    const session = store.sessions.get(Number(args.replace(/^#/, "")) || 0);
    const { conversationKey, agent, workspace } = assignment.sessionOwner;
    if (
      !session?.title ||
      session.conversationKey !== conversationKey ||
      session.agent !== agent ||
      session.workspace !== workspace
    ) {
      throw new Refusal(words.noSuchSession(args));
    }
    await betweenTurns(call, () => store.sessions.choose(session));
    return words.resumedSession(session.title);
  },
};

function list({ store, schedules, assignment, session: current, personId, words }: Call): string {
  const used = store.sessions.recent(assignment.sessionOwner, 4 * LISTED).filter(({ title }) => title);
  const lines = used.slice(0, LISTED).map(({ id, title, usedAt }) => {
    const when = localTime(usedAt, schedules.zoneOf(personId)).split(" ").slice(1, 3).join(" ");
    return `**${id}** · ${when} · ${title}${id === current.id ? ` (${words.current})` : ""}`;
  });
  return lines.length > 0 ? `${words.sessionsHeading}\n\n${bullets(lines)}` : words.noSessions;
}
