// What the demo has told the page, where the reader is, and what follows from the two.

export const state = {
  /** The bot, people, chats and labels. */
  world: undefined,
  /** By id, oldest first within a chat. */
  messages: new Map(),
  personId: undefined,
  chatId: undefined,
  /** The first message of the open thread. */
  threadRoot: undefined,
  quoteId: undefined,
};

export const myChats = () =>
  state.world.chats
    .filter((chat) => chat.members.some((member) => member.openId === state.personId))
    .sort((a, b) => (a.type === "group") - (b.type === "group"));

/** Falls back to the direct chat, which is what changing person in one should lead to. */
export const currentChat = () => myChats().find((chat) => chat.id === state.chatId) ?? myChats()[0];

export const titleOf = (chat) => (chat.type === "group" ? chat.name : state.world.bot.name);

export const messagesIn = (chat) => [...state.messages.values()].filter((message) => message.chatId === chat.id);

/** The messages of the thread that `message` is in, or only itself. */
export function threadOf(message) {
  if (!message.threadId) return [message];
  return [...state.messages.values()].filter((other) => other.threadId === message.threadId);
}

export function visibleMessages() {
  if (state.threadRoot) return threadOf(state.messages.get(state.threadRoot));
  return messagesIn(currentChat()).filter((message) => threadOf(message)[0] === message);
}

export function nameOf(openId) {
  const { people, bot } = state.world;
  return [...people, bot].find((person) => person.openId === openId)?.name ?? openId;
}
