import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";

const at = (path) => new URL(`../plugin/${path}`, import.meta.url);
const read = (path) => readFileSync(at(path), "utf8");
const skill = read("skills/larkline/SKILL.md");

test("both manifests are valid, and agree with the package", () => {
  const { name, version, license } = JSON.parse(read("../package.json"));
  const manifest = z
    .strictObject({
      $schema: z.literal("https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"),
      name: z.string().regex(/^[a-z0-9]+([.-][a-z0-9]+)*$/),
      version: z.string(),
      description: z.string(),
      license: z.string(),
      keywords: z.array(z.string()),
    })
    .parse(JSON.parse(read("plugin.json")));
  expect(manifest).toMatchObject({ name, version, license });
  expect(JSON.parse(read(".claude-plugin/plugin.json"))).toEqual({ name, version, description: manifest.description });
  expect(read("LICENSE")).toBe(read("../LICENSE"));
});

test("the skill is the same in both layouts, and is named as its folder", () => {
  expect(read("skills/SKILL.md")).toBe(skill);
  const [, frontMatter, body] = /^---\n(.*?)\n---\n(.*)$/s.exec(skill);
  expect(parse(frontMatter)).toEqual({ name: "larkline", description: expect.stringMatching(/^.{1,1024}$/) });
  for (const flags of ["--watch --chat <id>", "--status", "--stop"]) expect(body).toContain(`larkline bridge ${flags}`);
});

test("no file is a symlink, has a byte order mark or an unfinished note, or installs larkline by name", () => {
  const paths = readdirSync(at(""), { recursive: true }).filter((path) => !lstatSync(at(path)).isDirectory());
  expect(paths).toContain("README.md");
  for (const path of paths) {
    expect(lstatSync(at(path)).isFile(), path).toBe(true);
    expect(read(path), path).not.toMatch(
      /^\ufeff|\bTODO\b|\b(npx|install|i|add|dlx)( -\S+)+ larkline|(npx|npm \w+) larkline/,
    );
  }
});
