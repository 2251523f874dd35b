/** Needs the npm registry. The git URL installs the last commit, not the working tree. */
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { openDemo } from "../support/demo.ts";
import { scratchFolder } from "../support/processes.ts";

const ROOT = join(import.meta.dirname, "../..");
const npm = async (cwd, ...args) => (await promisify(execFile)("npm", args, { cwd })).stdout.trim().split("\n").at(-1);

const SOURCES = {
  "npm pack": async (folder) => join(folder, await npm(ROOT, "pack", "--ignore-scripts", "--pack-destination", folder)),
  "a git URL": async () => `git+${pathToFileURL(ROOT)}`,
};

test.each(Object.keys(SOURCES))(
  "installed from %s, the larkline command runs a turn",
  async (source) => {
    const folder = scratchFolder();
    await npm(folder, "install", "--prefix", folder, "--prefer-offline", await SOURCES[source](folder));
    const { say, sees, workspace } = await openDemo({ command: [join(folder, "node_modules/.bin/larkline")] });
    await say("create notes.md containing 'shopping list', then read it back");
    expect(await sees("⏱")).toMatch(/shopping list[\s\S]*2 tool calls/);
    expect(readFileSync(join(workspace(), "notes.md"), "utf8")).toBe("shopping list\n");
  },
  400_000,
);
