// Turns the mentions that a person types into Lark's placeholders.
import { isObject } from "./json.ts";
import type { Chat, Mention, Person, World } from "./world.ts";

type Mentioned = { content: unknown; mentions: Mention[] };

function keyFor(mentions: Mention[], person: Person): string {
  const key = mentions.find(({ openId }) => openId === person.openId)?.key;
  return key ?? `@_user_${mentions.push({ ...person, key: `@_user_${mentions.length + 1}` })}`;
}

/** Finds "@bot", "@all" and the names of the bot and the chat's members. As in Lark, "@all" gets no entry. */
export function mentionsInText(world: World, chat: Chat, typed: string): Mentioned {
  const mentions: Mention[] = [];
  if (!typed.includes("@")) return { content: { text: typed }, mentions };
  const named = new Map([...chat.members, world.bot].map((person) => [person.name, person])).set("bot", world.bot);
  const longestFirst = [...named.keys(), "all"].sort((a, b) => b.length - a.length);
  const names = longestFirst.map((name) => name.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")).join("|");
  const text = typed.replace(RegExp(`(?<!\\w)@(${names})(?!\\w)`, "g"), (_, name) => {
    const person = named.get(name);
    return person ? keyFor(mentions, person) : "@_all";
  });
  return { content: { text }, mentions };
}

/** Finds a post's `at` nodes that hold a real open_id. */
export function mentionsInNodes(world: World, written: unknown): Mentioned {
  const mentions: Mention[] = [];
  const content: unknown = JSON.parse(JSON.stringify(written), (_, node: unknown) => {
    const person = isObject(node) && node.tag === "at" && world.whoIs(String(node.user_id));
    return person ? { ...node, user_id: keyFor(mentions, person), user_name: person.name } : node;
  });
  return { content, mentions };
}
