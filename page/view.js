// Draws the whole page from the state. Buttons only name a `data-action`; app.js carries it out.
import { gistOf } from "./content.js";
import { byId, h, morph } from "./dom.js";
import { avatar, iconButton, messageRow, quoteOf } from "./message.js";
import { currentChat, messagesIn, myChats, state, titleOf, visibleMessages } from "./state.js";

export function render() {
  const chat = currentChat();
  const rows = visibleMessages().map(messageRow);
  morph(byId("person"), state.world.people.map(personOption));
  morph(byId("chats"), myChats().map(chatButton));
  morph(byId("heading"), heading(chat));
  morph(byId("log"), rows.length > 0 ? rows : [welcome(chat)]);
  byId("stand-in").hidden = !state.world.suggestions;
  renderComposer(chat);
}

const personOption = ({ openId, name }, index) =>
  h("option", { value: openId }, index === 0 ? `${name} (owner)` : name);

function chatButton(chat) {
  const last = messagesIn(chat).at(-1);
  const attributes = {
    type: "button",
    "aria-label": titleOf(chat),
    "aria-current": String(chat === currentChat()),
    "data-action": "chat",
    "data-chat": chat.id,
  };
  const gist = last ? gistOf(last) : "No messages yet";
  return h(
    "button",
    attributes,
    avatar(titleOf(chat), chat.type !== "group"),
    h("b", {}, titleOf(chat)),
    h("small", {}, gist),
  );
}

function heading(chat) {
  const { bot, agentLabel, online } = state.world;
  if (state.threadRoot) {
    return [iconButton("back", "Back to chat"), h("h1", {}, "Thread"), h("small", {}, `in ${titleOf(chat)}`)];
  }
  const members = [...chat.members, bot].map(({ name }) => name).join(", ");
  return [
    h("h1", {}, titleOf(chat)),
    h("small", {}, chat.type === "group" ? members : agentLabel),
    h("span", { class: "presence", "data-color": online ? "green" : "grey" }, online ? "Bot online" : "Bot offline"),
  ];
}

function welcome(chat) {
  const { name } = state.world.bot;
  const hint =
    chat.type === "group"
      ? `In a group, ${name} answers when you mention it.`
      : "Each answer is one card, updated as the agent works.";
  return h(
    "div",
    { class: "welcome" },
    avatar(name, true),
    h("h2", {}, `Ask ${name} to do something`),
    h("p", {}, hint),
  );
}

function renderComposer(chat) {
  const language = navigator.language.startsWith("zh") ? "zh" : "en";
  const chip = (words) => h("button", { type: "button", "data-action": "suggest" }, words[language]);
  morph(byId("suggestions"), (state.world.suggestions ?? []).map(chip));
  const quote = state.messages.get(state.quoteId);
  morph(byId("quoting"), quote ? [quoteOf(quote), iconButton("unquote", "Cancel quote", "close")] : []);
  byId("quoting").hidden = !quote;
  byId("mention").hidden = chat.type !== "group";
  byId("text").placeholder = state.threadRoot ? "Reply in thread" : `Message ${titleOf(chat)}`;
}
