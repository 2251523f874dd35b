/** A scripted MCP server on stdio. It acts on the file that MODE names: "mute" never answers, "broken" exits. */
import { existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const mode = existsSync(process.env.MODE ?? "") ? readFileSync(process.env.MODE, "utf8") : "";
if (mode === "broken") throw new Error("no database");
const NAMES = ["state", "echo", "hang", "freeze", "die", "refuse", "flood", "a.b", "a_b", "b__c", "c", "x".repeat(80)];
const state = { pid: process.pid, calls: [], cancelled: 0, secret: process.env.LARK_APP_SECRET };
const says = (text) => ({ content: [{ type: "text", text }] });
const page = (names) => names.map((name) => ({ name, inputSchema: { type: "object" } }));
let frozen = mode === "mute";

function call({ name, arguments: args }) {
  if (name === "state") return says(JSON.stringify(state));
  state.calls.push(name);
  if (name === "die") process.exit(1);
  if (name === "freeze") frozen = true;
  if (name === "hang" || name === "freeze") return undefined;
  if (name === "refuse") return { ...says("No such row."), isError: true };
  return says(name === "flood" ? "x".repeat(args.size) : `${name} ${JSON.stringify(args)}`);
}

function answer({ method, params }) {
  if (method === "initialize") {
    const serverInfo = { name: "scripted", version: "1" };
    return { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo };
  }
  if (method === "tools/list") {
    return params?.cursor ? { tools: page(NAMES.slice(3)) } : { tools: page(NAMES.slice(0, 3)), nextCursor: "more" };
  }
  if (method === "notifications/cancelled") state.cancelled++;
  return method === "tools/call" ? call(params) : {};
}

console.log("Server ready");
for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const result = frozen ? undefined : answer(request);
  if (result && "id" in request) console.log(JSON.stringify({ jsonrpc: "2.0", id: request.id, result }));
}
