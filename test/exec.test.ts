import { writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { expect, test } from "vitest";
import { remoteContract, start } from "./support/deployments.ts";
import { scratchFolder, testSpawner } from "./support/processes.ts";
import { filesContract, openSandbox, shellContract } from "./support/sandbox-contract.ts";

async function deploy(settings = {}) {
  return (await start({ type: "exec", command: ["env"], workspaces: scratchFolder(), ...settings })).deployment;
}

shellContract(deploy);
filesContract(deploy);
remoteContract(deploy);

test("~ is the remote home, and a login's greeting is part of no result", async () => {
  const home = scratchFolder();
  const command = ["env", `HOME=${home}`, "sh", "-c", 'echo Welcome; exec "$0"'];
  const deployment = await deploy({ command, workspaces: "~/work" });
  expect([deployment.expand("~/a"), deployment.expand("b")]).toEqual([`${home}/a`, `${home}/work/b`]);
  const { output, read } = openSandbox(deployment);
  expect(await output("echo hi | tee ~/a")).toBe("hi\n");
  expect(await read("~/a")).toBe("hi\n");
});

test.each([
  [{ command: ["no-such-program"] }, /ENOENT.*To fix/s],
  [{ command: ["sh", "-c", "echo no such container >&2; exit 1"] }, /no such container.*To fix/s],
  [{ command: ["sh", "-c", 'exec "$0" </dev/null'] }, /passes stdin on/],
  [{ command: ["sh", "-c", "sleep 600"], startupTimeoutMs: 50 }, /no answer in 0.05 s/],
  [{ workspaces: "/dev/null/work" }, /deployment.workspaces/],
])("%j is refused at start", async (settings, message) => {
  await expect(deploy(settings)).rejects.toThrow(message);
});

test("local_native puts its tool folder on PATH", async () => {
  const toolInstallDir = scratchFolder();
  writeFileSync(`${toolInstallDir}/greet`, "#!/bin/sh\necho hello", { mode: 0o755 });
  const { deployment } = await start({ type: "local_native", toolInstallDir });
  expect(await openSandbox(deployment).output("greet")).toBe("hello\n");
  expect(deployment.expand("~/a")).toBe(`${homedir()}/a`);
});

test("where bubblewrap cannot run, the reason is given and files keep the boundary", async () => {
  const bin = scratchFolder();
  writeFileSync(`${bin}/bwrap`, "#!/bin/sh\necho no user namespaces >&2; exit 1", { mode: 0o755 });
  const spawner = testSpawner({ env: { PATH: `${bin}:${process.env.PATH}` } });
  const { deployment, unconfined } = await start({ type: "sandbox", network: "owner", mounts: [] }, { spawner });
  expect(unconfined).toMatch(/(no user namespaces|only on Linux).*To fix/s);
  const { output, read } = openSandbox(deployment);
  expect(await output(`ln -s ${bin}/bwrap link; echo ran`)).toBe("ran\n");
  await expect(read("link")).rejects.toMatchObject({ problem: "outside" });
});
