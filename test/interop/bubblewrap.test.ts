import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findProgram } from "../../src/process/find-program.ts";
import { installed, start } from "../support/deployments.ts";
import { scratchFolder, testSpawner } from "../support/processes.ts";
import { filesContract, openSandbox, shellContract } from "../support/sandbox-contract.ts";

async function deploy(settings = {}, context = {}) {
  const { deployment, unconfined } = await start(
    { type: "sandbox", network: "owner", mounts: [], ...settings },
    context,
  );
  expect(unconfined).toBeUndefined();
  return deployment;
}

const PRIVATE = ["data/larkline.db", "data/workspaces/ben/x", "memory/ben/x", "etc/app/config.yaml"];
const CREDENTIALS = [".lark-cli/config.json", ".local/share/lark-cli/master.key"];
const LARK_CLI = ".local/lib/node_modules/@larksuite/cli";

/** A home folder with something of everything in it. */
async function furnish(settings = {}) {
  const home = scratchFolder();
  vi.stubEnv("HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const put = (path, text) => {
    mkdirSync(dirname(`${home}/${path}`), { recursive: true });
    writeFileSync(`${home}/${path}`, text, { mode: 0o755 });
  };
  for (const path of [...PRIVATE, ...CREDENTIALS, "diary", ".local/share/other"]) put(path, "secret");
  for (const path of ["skills/a/SKILL.md", "docs/x", "out/x", "dotfiles/b/SKILL.md"]) put(path, "open");
  put(`${LARK_CLI}/scripts/run.js`, '#!/usr/bin/env node\nconsole.log(require("../package.json").name)');
  put(`${LARK_CLI}/package.json`, '{"name":"cli"}');
  mkdirSync(`${home}/.local/bin`);
  symlinkSync(`${home}/${LARK_CLI}/scripts/run.js`, `${home}/.local/bin/lark-cli`);
  symlinkSync("../dotfiles/b", `${home}/skills/b`);
  const env = { PATH: `${home}/.local/bin:${process.env.PATH}`, TOKEN: "secret", LARKSUITE_CLI_PROFILE: "secret" };
  const folders = { dataDir: `${home}/data`, skillsDir: `${home}/skills`, memoryDir: `${home}/memory` };
  const deployment = await deploy(settings, {
    ...folders,
    configFile: `${home}/${PRIVATE[3]}`,
    spawner: testSpawner({ env }),
  });
  return {
    home,
    deployment,
    open: (place = {}) => openSandbox(deployment, "ana", { memory: "~/memory/ana", ...place }),
  };
}

async function expectHidden({ output, read, files }, paths) {
  for (const path of paths) {
    expect(await output(`ln -sf ~/${path} link; cat ~/${path} link 2>/dev/null`), path).toBe("");
    for (const way of [`~/${path}`, "link"]) {
      await expect(read(way), path).rejects.toMatchObject({ problem: "outside" });
      await expect(files.write(way, Buffer.from("x")), path).rejects.toMatchObject({ problem: "outside" });
    }
  }
}

describe.runIf(installed("bubblewrap", findProgram("bwrap", process)))("sandbox", () => {
  shellContract(deploy);
  filesContract(deploy);

  test("nothing private is seen by the shell or through files", async () => {
    const chat = (await furnish()).open();
    await expectHidden(chat, [...PRIVATE, ...CREDENTIALS, "diary", ".local/share/other"]);
    expect(await chat.output("cat /proc/[0-9]*/environ")).not.toContain("secret");
    expect(await chat.output("grep CapEff /proc/self/status")).toMatch(/\t0+\n/);
  });

  test("memory and writable mounts can be written, skills and other mounts only read", async () => {
    const mounts = [
      { path: "~/docs", writable: false },
      { path: "~/out", writable: true },
    ];
    const { home, deployment, open } = await furnish({ mounts });
    await deployment.share(`${home}/skills/b`, "b");
    const { run, output, files, read } = open();
    for (const path of ["memory/ana/x", "out/x"]) {
      await files.write(`~/${path}`, Buffer.from("a"));
      await run(`printf b >>~/${path}`);
      expect(readFileSync(`${home}/${path}`, "utf8")).toBe("ab");
    }
    for (const path of ["~/skills/a/SKILL.md", "~/skills/b/SKILL.md", "~/docs/x"]) {
      await expect(files.write(path, Buffer.from("x"))).rejects.toMatchObject({ problem: "refused" });
      await expect(files.remove(path)).rejects.toMatchObject({ problem: "refused" });
      expect(await output(`touch ${path}; cat ${path}`)).toMatch(/Read-only.*\nopen$/);
      expect(await read(path)).toBe("open");
    }
  });

  test.each([
    ["a mount", { mounts: [{ path: "~", writable: true }] }, {}],
    ["the workspace", {}, { workspace: "~" }],
  ])("larkline's own files stay hidden when the home folder is %s", async (_, settings, place) => {
    const { home, open } = await furnish(settings);
    const chat = open(place);
    expect(await chat.output("cat ~/diary")).toBe("secret");
    await expectHidden(chat, [...PRIVATE, ...CREDENTIALS]);
    expect(JSON.stringify(await chat.files.list("~", 4))).not.toMatch(/ben|larkline\.db/);
    await expect(chat.files.remove("~/etc")).rejects.toMatchObject({ problem: "refused" });
    await chat.run("mv ~/etc ~/moved");
    expect(existsSync(`${home}/${PRIVATE[3]}`)).toBe(true);
  });

  test("lark-cli runs from under the home folder, with its credentials only for the owner", async () => {
    const { open } = await furnish();
    const command = `lark-cli; cat ${CREDENTIALS.map((path) => `~/${path}`).join(" ")} 2>&-; echo $LARKSUITE_CLI_PROFILE`;
    expect(await open().output(command)).toBe("cli\n\n");
    expect(await open({ trusted: true }).output(command)).toBe("cli\nsecretsecretsecret\n");
  });

  test("each conversation has its own /tmp", async () => {
    const deployment = await deploy();
    expect((await openSandbox(deployment, "ana").run("touch /tmp/larkline-mine")).exit).toBe(0);
    expect((await openSandbox(deployment, "ben").run("test -e /tmp/larkline-mine")).exit).toBe(1);
  });

  test.each([
    ["owner", true, true],
    ["owner", false, false],
    ["all", false, true],
    ["none", true, false],
  ])("with network %s and trusted %s, reaching a server is %s", async (network, trusted, reached) => {
    const server = createServer((socket) => socket.end("hello")).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const { output } = openSandbox(await deploy({ network }), "chat", { trusted });
    expect((await output(`cat </dev/tcp/localhost/${server.address().port}`)) === "hello").toBe(reached);
    expect(await output("cat /etc/resolv.conf")).toBe(readFileSync("/etc/resolv.conf", "utf8"));
  });

  test("a data folder reached through a link has the same path inside", async () => {
    const dataDir = `${scratchFolder()}/link`;
    symlinkSync(scratchFolder(), dataDir);
    const { output, read, workspace } = openSandbox(await deploy({}, { dataDir }));
    expect(await output(`echo hi >${workspace}/x; pwd`)).toBe(`${workspace}\n`);
    expect(await read("x")).toBe("hi\n");
  });

  test("a mount that does not exist is named at start", async () => {
    await expect(deploy({ mounts: [{ path: "/no/such", writable: false }] })).rejects.toThrow(/no\/such.*mounts/s);
  });
});
