// The only way that the page makes elements. A string child is always a text node, never markup.

export const byId = (id) => document.getElementById(id);

export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** A link if the address is http or https; otherwise only its label. */
export function link(href, label, attributes = {}) {
  if (!/^https?:\/\//i.test(href)) return h("span", attributes, label);
  return h("a", { ...attributes, href, target: "_blank", rel: "noopener noreferrer" }, label);
}

export const resourceUrl = (key) => `resource?${new URLSearchParams({ key })}`;

export const picture = (key, alt) => h("img", { class: "picture", src: resourceUrl(key), alt: alt || "Image" });

/**
 * Makes `parent` hold the like of `wanted`, keeping the nodes that it can. Replacing them instead would
 * close an open panel, and swallow a click on Stop whenever the card changed between press and release.
 */
export function morph(parent, wanted) {
  const identity = (node) => `${node.nodeName} ${node.dataset?.key}`;
  const spare = [...parent.childNodes];
  const nodes = wanted.filter(Boolean).map((fresh) => {
    const index = spare.findIndex((old) => identity(old) === identity(fresh));
    return index < 0 ? fresh : update(spare.splice(index, 1)[0], fresh);
  });
  for (const node of spare) node.remove();
  nodes.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType === Node.TEXT_NODE) return Object.assign(old, { data: fresh.data });
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Once a panel is drawn, opening and closing it is up to the reader.
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morph(old, [...fresh.childNodes]);
  return old;
}
