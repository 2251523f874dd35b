/** The local_attach deployment against a real SWE-ReX server on loopback. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { findProgram } from "../../src/process/find-program.ts";
import { eventually, freePort, installed, remoteContract, start, startStubborn } from "../support/deployments.ts";
import { isAlive, scratchFolder } from "../support/processes.ts";
import { filesContract, openSandbox, shellContract } from "../support/sandbox-contract.ts";

const program = findProgram(".tools/swerex/bin/swerex-remote", process) ?? findProgram("swerex-remote", process);

describe.runIf(installed("swe-rex", program))("local_attach", () => {
  const authToken = "dummy-token";
  let home, port, server;

  function startServer() {
    const flags = ["--host", "127.0.0.1", "--port", `${port}`, "--auth-token", authToken];
    server = spawn(program, flags, { cwd: home, env: { PATH: process.env.PATH, HOME: home }, stdio: "ignore" });
  }

  async function stopServer() {
    server.kill("SIGKILL");
    await once(server, "exit");
  }

  async function deploy(settings = {}) {
    const attach = { url: `http://127.0.0.1:${port}`, authToken, timeoutMs: 20_000, workspaces: scratchFolder() };
    return (await start({ type: "local_attach", ...attach, ...settings })).deployment;
  }

  beforeAll(async () => {
    home = mkdtempSync(`${tmpdir()}/larkline-swerex-`);
    port = await freePort();
    startServer();
  });

  afterAll(async () => {
    await stopServer();
    rmSync(home, { recursive: true, force: true });
  });

  shellContract(deploy);
  filesContract(deploy);
  remoteContract(deploy);

  test("a wrong token is named at start", async () => {
    await expect(deploy({ authToken: "wrong" })).rejects.toThrow(/refused the token.*auth_token/s);
  });

  test("a restart fails the running command clearly, repeats and leaves nothing, and then all works again", async () => {
    const chat = openSandbox(await deploy());
    const { running, pids } = await startStubborn(chat);
    await stopServer();
    expect(await running).toMatchObject({ output: expect.stringContaining("shell was lost"), shellEnded: true });
    await expect(chat.run("true")).rejects.toThrow("did not answer");
    await expect(deploy({ startupTimeoutMs: 300 })).rejects.toThrow(/did not answer.*start it/s);
    startServer();
    await deploy();
    expect(await chat.output("grep -c . pids")).toBe("3\n");
    await eventually(() => expect(pids.filter(isAlive)).toEqual([]));
  });
});
