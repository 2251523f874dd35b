import type { IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import { parseJson } from "../../text.ts";
import { type Json, objectOf } from "../json.ts";

/** A body that cannot be read counts as empty, and so fails for its missing parameters. */
export async function readBody(incoming: IncomingMessage): Promise<Json> {
  const bytes = await buffer(incoming);
  const type = incoming.headers["content-type"] ?? "";
  if (type.startsWith("application/json")) return objectOf(parseJson(bytes.toString()));
  if (type.startsWith("application/x-www-form-urlencoded"))
    return Object.fromEntries(new URLSearchParams(bytes.toString()));
  const boundary = /^multipart\/form-data;.*boundary="?([^";]+)/.exec(type)?.[1];
  return boundary ? readForm(bytes, boundary) : {};
}

/** Not `Response.formData`: the SDK sends a Buffer with no file name, which that would decode as text. */
function readForm(bytes: Buffer, boundary: string): Json {
  const form: Json = {};
  for (const part of `\r\n${bytes.toString("latin1")}`.split(`\r\n--${boundary}`)) {
    const headEnd = part.indexOf("\r\n\r\n");
    const name = headEnd > 0 && /; name="([^"]*)"/.exec(part.slice(0, headEnd))?.[1];
    if (!name) continue;
    const value = Buffer.from(part.slice(headEnd + 4), "latin1");
    form[name] = name === "file" || name === "image" ? value : value.toString();
  }
  return form;
}
