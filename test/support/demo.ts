import { readdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { launchChromium } from "./chromium.ts";
import { larkline } from "./cli.ts";
import { scratchFolder } from "./processes.ts";

/** `larkline demo`, with its page open in Chromium. */
export async function openDemo({
  args = [],
  env = {},
  command = undefined,
  viewport = { width: 1200, height: 800 },
} = {}) {
  const demo = larkline(["demo", ...args], { home: scratchFolder(), env, command });
  const [, url, dataDir] = await demo.prints(/Open the chat: (\S+)\n.*deletes (.*)\.\n/);
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport, deviceScaleFactor: 2 });
  await page.goto(url);
  const log = page.getByRole("log", { name: "Messages" });
  const replies = log.getByRole("article", { name: "Message from Larkline" });
  return {
    demo,
    page,
    log,
    replies,
    dataDir,
    /** The first conversation's. */
    workspace: () => join(dataDir, "workspaces", readdirSync(join(dataDir, "workspaces"))[0]),
    async say(text) {
      await page.getByRole("textbox", { name: "Message" }).fill(text);
      await page.getByRole("button", { name: "Send", exact: true }).click();
    },
    /** Resolves with the text of the latest reply that shows `text`. */
    sees: (text) => replies.filter({ hasText: text }).last().innerText(),
  };
}
