import { mkdirSync, readdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../src/clock.ts";
import { hostDeployment } from "../src/sandbox/host.ts";
import { scratchFolder, testSpawner } from "./support/processes.ts";
import { filesContract } from "./support/sandbox-contract.ts";

function deploy() {
  const settings = { clock: systemClock, idleMs: 60_000, startupTimeoutMs: 20_000 };
  return hostDeployment({ workspaces: scratchFolder(), spawner: testSpawner(), ...settings });
}

filesContract(deploy);

test("~ is the home folder", async () => {
  const home = scratchFolder();
  vi.stubEnv("HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  await deploy().files.within("~/memory").write("~/memory/note", Buffer.from("x"));
  expect(readdirSync(join(home, "memory"))).toEqual(["note"]);
});

function viewBesideSecret() {
  const { files, workspaces } = deploy();
  const at = (path) => join(workspaces, path);
  mkdirSync(at("view/folder"), { recursive: true });
  mkdirSync(at("outside"));
  writeFileSync(at("view/folder/file"), "open");
  writeFileSync(at("outside/file"), "secret");
  symlinkSync(at("outside"), at("view/other"));
  const swap = () => {
    renameSync(at("view/folder"), at("view/spare"));
    renameSync(at("view/other"), at("view/folder"));
    renameSync(at("view/spare"), at("view/other"));
  };
  return { view: files.within("view"), at, swap };
}

test.runIf(process.platform === "linux")(
  "a folder swapped for a link at any step of a read leaks nothing",
  async () => {
    const { view, swap } = viewBesideSecret();
    let swapping = setImmediate(function again() {
      swap();
      swapping = setImmediate(again);
    });
    const seen = new Set();
    for (let round = 0; round < 300; round++) seen.add(await view.read("folder/file", 9).then(String, () => "refused"));
    clearImmediate(swapping);
    expect(seen).toContain("refused");
    expect(seen).not.toContain("secret");
  },
);

test.runIf(process.platform === "linux")("a write stays in its folder when that is swapped midway", async () => {
  const { view, at, swap } = viewBesideSecret();
  async function* content() {
    swap();
    yield Buffer.from("new");
  }
  await view.write("folder/new", Readable.from(content()));
  expect(readdirSync(at("outside"))).toEqual(["file"]);
  expect(readdirSync(at("view/other"))).toEqual(["file", "new"]);
});
