import { spawnSync } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findProgram } from "../../src/process/find-program.ts";
import { setStage } from "../support/bot.ts";
import { larkline } from "../support/cli.ts";
import { installed } from "../support/deployments.ts";

const present = installed("systemd-analyze", findProgram("systemd-analyze", process));

test.runIf(present)("systemd accepts the unit, and reads odd paths as they were", async () => {
  const { home, write, configFile } = await setStage();
  const config = write('my 100%h "odd" $HOME/config.yaml', readFileSync(configFile));
  chmodSync(write("a 50%n bin/systemctl", "#!/bin/sh\n"), 0o755);
  const PATH = join(home, "a 50%n bin");
  expect((await larkline(["service", "install", "--config", config], { home, env: { PATH } }).ended).code).toBe(0);

  const verify = (more) =>
    spawnSync("systemd-analyze", ["verify", "--user", join(home, ".config/systemd/user/larkline.service")], {
      env: { PATH: process.env.PATH, HOME: home, XDG_RUNTIME_DIR: home, ...more },
      encoding: "utf8",
    });
  const { status, stderr } = verify();
  expect([status, stderr.match(/.*larkline\.service.*/g)]).toEqual([0, null]);
  const dump = verify({ SYSTEMD_LOG_LEVEL: "debug" }).stdout;
  expect(dump).toContain(`Environment: PATH=${PATH}`);
  expect(dump).toContain(`WorkingDirectory: ${join(config, "..")}`);
  expect(dump).toMatch(/Command Line: .* run --config .*my 100%h \\"odd\\" \\\$\\\$HOME\/config\.yaml/);
});
