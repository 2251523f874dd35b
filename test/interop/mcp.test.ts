import { once } from "node:events";
import { createRequire } from "node:module";
import { expect, test } from "vitest";
import { startMcp } from "../support/mcp.ts";
import { testSpawner } from "../support/processes.ts";

const everything = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-everything/dist/index.js");

/** The server has no setting for its address and would listen on every interface. This also reports its port. */
const ON_LOOPBACK = `
  import { Server } from "node:net";
  const { listen } = Server.prototype;
  Server.prototype.listen = function (port, ready) {
    this.once("listening", () => process.stdout.write(this.address().port + "\\n"));
    return listen.call(this, Number(port), "127.0.0.1", ready);
  };
  console.log = () => {};`;

async function serve(transport, port = 0) {
  const preload = `--import=data:text/javascript,${encodeURIComponent(ON_LOOPBACK)}`;
  const spawner = testSpawner({ env: { PORT: String(port) } });
  const { child, kill } = spawner.spawn([process.execPath, preload, everything, transport]);
  child.stderr.resume();
  return { port: Number(String(await once(child.stdout, "data"))), kill };
}

const ENTRIES = {
  stdio: async () => ({ command: process.execPath, args: [everything, "stdio"] }),
  http: async () => ({ url: `http://127.0.0.1:${(await serve("streamableHttp")).port}/mcp` }),
  sse: async () => ({ type: "sse", url: `http://127.0.0.1:${(await serve("sse")).port}/sse` }),
};

test.each(Object.keys(ENTRIES))("the reference server's tools work over %s", async (transport) => {
  const mcp = startMcp({ all: await ENTRIES[transport]() });
  const sum = (await mcp.tools()).find((tool) => tool.name === "all__get-sum");
  expect(sum.parameters).toMatchObject({ type: "object", required: ["a", "b"] });
  expect(await sum.prepare({ a: 40, b: 2 }).run()).toEqual({ ok: true, output: expect.stringContaining("42") });
  expect((await sum.prepare({ a: "forty" }).run()).ok).toBe(false);
  expect((await mcp.call("all__get-tiny-image")).output).toContain("[image/png, not shown]");
  expect((await mcp.call("all__get-resource-links", { count: 1 })).output).toContain("demo://");

  const slow = mcp.call("all__trigger-long-running-operation", { duration: 600, steps: 1 });
  await mcp.call("all__echo", { message: "meanwhile" });
  mcp.fire(60_000);
  expect((await slow).output).toContain("No answer in 60 s");
  expect((await mcp.call("all__echo", { message: "你好" })).output).toBe("Echo: 你好");
  expect(mcp.warnings).toEqual([]);
});

test("an HTTP server that restarts is connected to again", async () => {
  const { port, kill } = await serve("streamableHttp");
  const mcp = startMcp({ all: { url: `http://127.0.0.1:${port}/mcp` } });
  const echo = async () => (await mcp.call("all__echo", { message: "hi" })).ok;
  expect(await echo()).toBe(true);
  await kill();
  expect(await echo()).toBe(false);
  await serve("streamableHttp", port);
  expect(await echo()).toBe(true);
});
