// One row of the log: who spoke, the bubble, and what can be done with it.
import { contentOf, gistOf } from "./content.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { state, threadOf } from "./state.js";

export function avatar(name, isBot) {
  if (isBot) return h("img", { class: "avatar", src: "icon.svg", alt: "" });
  const [initial = "?"] = name;
  const colors = ["purple", "orange", "turquoise", "carmine", "green"];
  const color = colors[initial.codePointAt(0) % colors.length];
  return h("span", { class: "avatar", "data-color": color, "aria-hidden": "true" }, initial);
}

export const iconButton = (action, label, name = action) =>
  h("button", { type: "button", class: "icon", "data-action": action, "aria-label": label, title: label }, icon(name));

export const quoteOf = (message) => h("div", { class: "quote" }, `${message.sender.name}: ${gistOf(message)}`);

export function messageRow(message) {
  const { id, sender } = message;
  const mine = sender.openId === state.personId;
  if (message.recalled) {
    return h(
      "div",
      { class: "recalled", "data-key": id, "data-message": id },
      `${sender.name} recalled a message`,
      threadLink(message),
    );
  }
  const time = new Date(message.createdAt).toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });
  const isBot = sender.type === "app";
  const actions = [
    !state.threadRoot && iconButton("quote", "Quote"),
    !state.threadRoot && iconButton("thread", "Reply in thread"),
    mine && iconButton("recall", "Recall"),
  ];
  const byline = [h("b", {}, sender.name), isBot && h("span", { class: "badge" }, "BOT"), h("time", {}, time)];
  const attributes = {
    class: mine ? "mine" : undefined,
    "aria-label": `Message from ${sender.name}`,
    "aria-busy": String(message.streaming),
    "data-key": id,
    "data-message": id,
  };
  return h(
    "article",
    attributes,
    avatar(sender.name, isBot),
    h("div", { class: "byline" }, byline, h("span", { class: "actions" }, actions)),
    h("div", { class: "bubble", "data-type": message.type }, quoted(message), contentOf(message)),
    threadLink(message),
  );
}

function quoted(message) {
  const parent = state.messages.get(message.parentId);
  // Every reply in a thread has the thread's first message as its parent, which is no quote.
  return parent && parent !== threadOf(message)[0] && quoteOf(parent);
}

function threadLink(message) {
  const count = state.threadRoot ? 0 : threadOf(message).length - 1;
  const label = count === 1 ? "1 reply" : `${count} replies`;
  return count > 0 && h("button", { type: "button", class: "replies", "data-action": "thread" }, icon("thread"), label);
}
