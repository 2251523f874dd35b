// Lark's Markdown as DOM nodes, built from the lexer's tokens. No HTML is ever parsed.
import { h, link, picture } from "./dom.js";
import { Marked } from "./marked.js";
import { nameOf } from "./state.js";

// Lark has no HTML blocks: a line that starts with a tag is a paragraph like any other.
const parser = new Marked({ gfm: true, tokenizer: { html: () => undefined } });

const NAMED_ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0", sim: "~" };

export const markdown = (text) => h("div", { class: "markdown" }, nodesOf(parser.lexer(text ?? "")));

export const mention = (name) => h("span", { class: "mention" }, `@${name}`);

function decode(text) {
  return text.replace(
    /&(?:#(\d{1,7})|#x([\da-f]{1,6})|(amp|lt|gt|quot|apos|nbsp|sim));/g,
    (raw, decimal, hex, name) => {
      if (name) return NAMED_ENTITIES[name];
      const code = decimal ? Number(decimal) : Number.parseInt(hex, 16);
      return code <= 0x10ffff ? String.fromCodePoint(code) : raw;
    },
  );
}

/** Opening and closing tags arrive as siblings of what they enclose, so they are paired up here. */
function nodesOf(tokens) {
  const open = [{ element: document.createDocumentFragment() }];
  for (const token of tokens) {
    const [, closing, name] = (token.type === "html" && /^<(\/?)(\w+)/.exec(token.raw)) || [];
    if (closing && open.at(-1).name === name) {
      open.pop();
      continue;
    }
    const tag = name && !closing ? liveTag(name, token.raw) : undefined;
    open.at(-1).element.append(tag?.shown ?? nodeOf(token));
    if (tag?.inside) open.push({ name, element: tag.inside });
  }
  return open[0].element;
}

/** What a tag that Lark knows looks like, and where its content goes. */
function liveTag(name, raw) {
  const attribute = (key) => new RegExp(`\\s(?:${key})=["']?([^"'\\s>]+)`).exec(raw)?.[1] ?? "";
  const around = (element) => ({ shown: element, inside: element });
  switch (name) {
    case "br":
    case "hr":
      return { shown: h(name, {}) };
    case "font":
    case "text_tag":
      return around(h("span", { class: name, "data-color": attribute("color") }));
    case "a":
    case "link":
      return around(link(decode(attribute("href|url"))));
    case "at": {
      const names = attribute("id|ids|user_id|email").split(",").map(nameOf);
      return { shown: mention(names.join(" @")), inside: document.createDocumentFragment() };
    }
  }
}

function nodeOf(token) {
  const inner = () => nodesOf(token.tokens);
  switch (token.type) {
    case "space":
    case "def":
      return "";
    case "paragraph":
      return h("p", {}, inner());
    case "heading":
      return h(`h${token.depth}`, {}, inner());
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, {}, inner());
    case "br":
    case "hr":
      return h(token.type, {});
    case "code":
      return codeBlock(token.text);
    case "codespan":
      return h("code", {}, token.text);
    case "list": {
      const items = token.items.map((item) => h("li", {}, nodesOf(item.tokens)));
      return token.ordered ? h("ol", { start: token.start }, items) : h("ul", {}, items);
    }
    case "table":
      return table(token);
    case "link":
      return link(token.href, inner());
    case "image":
      return picture(token.href, token.text);
    case "escape":
      return token.text;
    default:
      return token.tokens ? inner() : decode(token.raw);
  }
}

export const codeBlock = (text) => h("pre", {}, h("code", {}, text));

function table({ header, rows }) {
  const cell = (tag, { align, tokens }) => h(tag, { "data-align": align ?? undefined }, nodesOf(tokens));
  const row = (tag, cells) =>
    h(
      "tr",
      {},
      cells.map((one) => cell(tag, one)),
    );
  const body = rows.map((cells) => row("td", cells));
  return h("div", { class: "table" }, h("table", {}, h("thead", {}, row("th", header)), h("tbody", {}, body)));
}
