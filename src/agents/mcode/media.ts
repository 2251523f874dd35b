/**
 * mcode's markup for "send this file". Its paths are the model's words. They are only compared with the workspace
 * here; whoever reads the files must still refuse a symlink that leads out.
 */
import { join, relative, resolve } from "node:path";
import { isInside } from "../../sandbox/host-paths.ts";
import type { Answer } from "../agent.ts";

/** mcode resolves symlinks in its working folder, so it may name the workspace by either path. */
export type Workspace = { path: string; realPath: string };

const CODE = /```[\s\S]*?(?:```|$)|`[^`\n]*`/;
const TAG = /<media((?:\s+[\w-]+="[^"]*")+)\s*\/?>(?:<\/media>)?/g;
const WRAPPER = /<(deliver[-_]assets)>([\s\S]*?)<\/deliver[-_]assets>/;
const ITEM = /<item>[\s\S]*?<\/item>/g;
const MARKUP = new RegExp(`${CODE.source}|${WRAPPER.source}|${TAG.source}`, "g");
const UNFINISHED = /<(?:media\s[^>]*|deliver[-_]assets>[\s\S]*|[a-z_-]*)$/;
const ESCAPES: Record<string, string> = { quot: '"', apos: "'", "#39": "'", lt: "<", gt: ">", amp: "&" };

/** Takes out the markup for files in the workspace, leaving only a caption. Other markup, and code, stay intact. */
export function takeMedia(text: string, workspace: Workspace): Answer {
  const files = new Set<string>();
  const take = (escaped: string | undefined) => {
    const file = escaped && inside(workspace, unescaped(escaped));
    if (file) files.add(file);
    return Boolean(file);
  };
  const takeTag = (tag: string) => (take(attribute(tag, "src")) ? unescaped(attribute(tag, "caption") ?? "") : tag);
  const takeItem = (item: string) => (take(/<path>([^<]*)<\/path>/.exec(item)?.[1]?.trim()) ? "" : item);

  const rest = text.replace(MARKUP, (markup, wrapper?: string, content: string = "") => {
    if (markup.startsWith("`")) return markup;
    if (!wrapper) return takeTag(markup);
    const left = content.replace(TAG, takeTag).replace(ITEM, takeItem);
    if (left === content) return markup;
    return /<(media|item)\b/.test(left) ? `<${wrapper}>${left}</${wrapper}>` : left.trim();
  });
  return files.size > 0 ? { text: rest.trim(), files: [...files] } : { text };
}

/** A message that is still being written, less the markup that will go and any that has not ended yet. */
export function withoutMedia(draft: string, workspace: Workspace): string {
  return takeMedia(draft, workspace).text.replace(UNFINISHED, "");
}

function inside({ path, realPath }: Workspace, source: string): string | undefined {
  // A URL, or a path from the home folder. One letter before a colon is a Windows drive.
  if (/^([a-z][a-z\d+.-]+:|~)/i.test(source)) return undefined;
  const within = [path, realPath]
    .filter((root) => isInside(root, resolve(root, source)))
    .map((root) => relative(root, resolve(root, source)))
    .find((part) => part !== "");
  return within && join(path, within);
}

function attribute(tag: string, name: string): string | undefined {
  return [...tag.matchAll(/\s([\w-]+)="([^"]*)"/g)].find((match) => match[1] === name)?.[2];
}

function unescaped(text: string): string {
  return text.replace(/&(quot|apos|#39|lt|gt|amp);/g, (whole, name: string) => ESCAPES[name] ?? whole);
}
