import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openDemo } from "../support/demo.ts";
import { installMcode } from "../support/mcode/install.ts";
import { lastUserText, says, startModel } from "../support/model.ts";

/** SCREENSHOTS=<folder> keeps pictures of the page. */
const shoot = (page, name) =>
  process.env.SCREENSHOTS && page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });

test("on a phone, a request writes a real file and is one bubble; Stop works; Ctrl+C leaves nothing", async () => {
  const { demo, page, replies, say, sees, workspace, dataDir } = await openDemo({
    viewport: { width: 390, height: 780 },
  });
  expect(await page.getByRole("note").innerText()).toMatch(/not a language model/i);
  await say("create notes.md containing 'shopping list', then read it back");
  expect(await sees("⏱")).toMatch(/shopping list[\s\S]*⏱ .* tokens · 2 tool calls/);
  expect(await replies.count()).toBe(1);
  expect(readFileSync(join(workspace(), "notes.md"), "utf8")).toBe("shopping list\n");

  await say("start a slow job, so I can try Stop");
  await sees("sleep 45");
  await shoot(page, "phone");
  await replies.getByRole("button", { name: "Stop", exact: true }).click();
  await sees("Stopped.");
  expect((await demo.kill("SIGINT")).code).toBe(0);
  expect(existsSync(dataDir)).toBe(false);
});

test("with a real endpoint, the page can attach, quote, recall, use a thread and switch person", async () => {
  const quoted = (body) => lastUserText(body).split("</context>\n")[1];
  const model = await startModel((body) =>
    /wait$/.test(quoted(body)) ? new Promise(() => {}) : says(`Heard: ${quoted(body)}`),
  );
  onTestFinished(() => model.close());
  const { page, log, replies, say, sees } = await openDemo({ args: ["--base-url", model.url, "--model", "scripted"] });
  const act = async (message, name) => {
    await message.hover();
    await message.getByRole("button", { name }).click();
  };
  const own = (text) =>
    log
      .getByRole("article", { name: /Message from (Ana|you)/i })
      .filter({ hasText: text })
      .last();

  await say("<img src=x onerror=alert(1)> hello");
  await sees(/Heard: <img src=x[\s\S]*⏱/);
  expect(await log.locator("img[src=x]").count()).toBe(0);

  await page
    .getByLabel("Files to attach")
    .setInputFiles({ name: "预算.csv", mimeType: "text/csv", buffer: Buffer.from("a,b") });
  await sees(/Attached: .*预算\.csv[\s\S]*⏱/);

  await act(replies.first(), "Quote");
  await say("why?");
  await sees(/quoted_material[\s\S]*hello[\s\S]*why\?/);
  await shoot(page, "desktop");

  await say("please wait");
  await sees("Working");
  await act(own("please wait"), "Recall");
  await sees("the message was recalled");

  await page.getByRole("navigation", { name: "Chats" }).getByRole("button", { name: "Release crew" }).click();
  await say("a topic");
  await act(own("a topic"), "Reply in thread");
  await say("@bot in the thread");
  await sees(/Heard:[\s\S]*in the thread/);
  expect(lastUserText(model.requests.at(-1))).toContain("thread_id: omt_");

  await page.getByLabel("Chat as").selectOption({ label: "Chen" });
  await page
    .getByRole("navigation", { name: "Chats" })
    .getByRole("button", { name: /^Larkline/ })
    .click();
  await say("let me in, please");
  expect(await sees("open_id")).toContain("ou_chen");
});

test("--agent drives a coding agent", async () => {
  const { say, sees } = await openDemo({
    args: ["--agent", "mcode"],
    env: { PATH: `${installMcode().bin}:${process.env.PATH}` },
  });
  await say("tools 3");
  expect(await sees("⏱")).toContain("3 tool calls");
});
