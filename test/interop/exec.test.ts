/** The exec deployment over a real sshd on loopback, with keys and a home of its own. */
import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventually, freePort, installed, remoteContract, start, startStubborn } from "../support/deployments.ts";
import { isAlive, scratchFolder } from "../support/processes.ts";
import { filesContract, openSandbox, shellContract } from "../support/sandbox-contract.ts";

const SSHD = "/usr/sbin/sshd";

describe.runIf(installed("sshd", existsSync(SSHD)))("exec over ssh", () => {
  let folder, server, command;

  beforeAll(async () => {
    folder = mkdtempSync(`${tmpdir()}/larkline-sshd-`);
    const port = await freePort();
    for (const key of ["host", "user"])
      execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", `${folder}/${key}`]);
    const settings = [
      `ListenAddress 127.0.0.1:${port}`,
      `HostKey ${folder}/host`,
      `AuthorizedKeysFile ${folder}/user.pub`,
    ];
    settings.push("StrictModes no", "PidFile none", "PasswordAuthentication no", `SetEnv HOME=${folder}`);
    writeFileSync(`${folder}/config`, settings.join("\n"));
    // Run by root, sshd insists on this folder, which only its service would have made.
    if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true });
    server = spawn(SSHD, ["-D", "-f", `${folder}/config`], { stdio: "ignore" });
    const options = ["BatchMode=yes", "IdentitiesOnly=yes", "IdentityAgent=none", "KexAlgorithms=curve25519-sha256"];
    options.push("StrictHostKeyChecking=accept-new", `UserKnownHostsFile=${folder}/known`);
    command = [
      "ssh",
      "-F",
      "none",
      "-i",
      `${folder}/user`,
      "-p",
      `${port}`,
      ...options.map((o) => `-o${o}`),
      "127.0.0.1",
    ];
    await eventually(() => execFileSync("ssh", [...command.slice(1), "true"], { stdio: "pipe" }));
  });

  afterAll(() => {
    server?.kill();
    rmSync(folder, { recursive: true, force: true });
  });

  const deploy = async (prefix = []) =>
    (await start({ type: "exec", command: [...prefix, ...command], workspaces: scratchFolder() })).deployment;

  shellContract(deploy);
  filesContract(deploy);
  remoteContract(deploy);

  test("when this side dies in the middle of a command, the remote processes end", async () => {
    const chat = openSandbox(await deploy(["sh", "-c", `echo $$ >${folder}/client; exec "$0" "$@"`]));
    await chat.run(`cp ${folder}/client client`);
    const { running, pids } = await startStubborn(chat);
    process.kill(Number(await chat.read("client")), "SIGKILL");
    expect((await running).shellEnded).toBe(true);
    await eventually(() => expect(pids.filter(isAlive)).toEqual([]));
  });
});
