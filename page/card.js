// Draws card JSON 2.0. Each element's `data-key` lets it keep its node from one update to the next.
import { h, link, picture } from "./dom.js";
import { markdown } from "./markdown.js";

export function card({ header, body }) {
  const title = header && [text(header.title), header.subtitle && h("small", {}, text(header.subtitle))];
  return [
    title && h("header", { class: "card-header", "data-color": header.template }, title),
    h("div", { class: "stack" }, elements(body?.elements)),
  ];
}

const text = (part) => (!part || part.tag === "plain_text" ? part?.content : markdown(part.content));

function elements(list = []) {
  return list.map((element) => {
    const node = draw(element);
    node.dataset.key = element.element_id ?? element.tag;
    return node;
  });
}

function draw(element) {
  switch (element.tag) {
    case "markdown":
      return h("div", { "data-size": element.text_size, "data-align": element.text_align }, markdown(element.content));
    case "div":
      return h(
        "div",
        { "data-size": element.text?.text_size, "data-color": element.text?.text_color },
        text(element.text),
      );
    case "hr":
      return h("hr", {});
    case "img":
      return picture(element.img_key, element.alt?.content);
    case "collapsible_panel": {
      const summary = h("summary", {}, text(element.header?.title));
      return h(
        "details",
        { open: element.expanded },
        summary,
        h("div", { class: "stack" }, elements(element.elements)),
      );
    }
    case "column_set":
      return h("div", { class: "columns", "data-align": element.horizontal_align }, element.columns?.map(column));
    case "button":
      return button(element);
    default:
      return h("p", { class: "unsupported" }, `This page does not draw "${element.tag}" elements.`);
  }
}

const column = ({ width, elements: list }) => h("div", { class: "stack", "data-width": width }, elements(list));

function button({ text: label, type = "default", size, disabled, behaviors = [] }) {
  const look = { class: "button", "data-type": type, "data-size": size };
  const url = behaviors.find((behavior) => behavior.type === "open_url")?.default_url;
  if (url) return link(url, label?.content, look);
  return h("button", { ...look, type: "button", disabled, "data-action": "click" }, label?.content);
}
