import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import * as z from "zod";
import { generate } from "../../packaging/generate.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { fillBlanks, shipped } from "../support/stacks.ts";

const read = (file: string) => readFileSync(join(CHECKOUT, file), "utf8");

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const PAGES = readdirSync(join(CHECKOUT, "docs"), { recursive: true })
  .map((name) => `docs/${name}`)
  .filter((name) => name.endsWith(".md"));

describe("the manual", () => {
  it("has the tables and the JSON Schema that the code gives (npm run generate)", () => {
    for (const [file, text] of Object.entries(generate())) assert.ok(read(file) === text, `${file} is out of date`);
  });

  it("has a JSON Schema that takes the shipped stacks, and flags a misspelled key", () => {
    const schema = z.fromJSONSchema(JSON.parse(read("stack.schema.json")));
    for (const name of ["dev", "staging", "prod"]) schema.parse(parse(fillBlanks(shipped(name))));
    assert.equal(schema.safeParse(parse(shipped("dev").replace("tier:", "teir:"))).success, false);
  });

  it("links only to pages and headings that exist", () => {
    for (const page of ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "bench/README.md", ...PAGES]) {
      for (const [, path, anchor] of read(page).matchAll(/\]\((?!http)([^)#]*)(?:#([^)]+))?\)/g)) {
        const target = path ? join(dirname(page), path) : page;
        assert.ok(existsSync(join(CHECKOUT, target)), `${page}: ${target}`);
        if (anchor) assert.ok(anchorsOf(target).includes(anchor), `${page}: ${target}#${anchor}`);
      }
    }
  });

  it("lists every page in the README, and every runbook in their index", () => {
    for (const page of PAGES) {
      const [index, link] = page.startsWith("docs/runbooks/")
        ? ["docs/runbooks.md", page.slice(5)]
        : ["README.md", page];
      assert.ok(read(index).includes(`](${link})`), `${index} lacks ${page}`);
    }
  });

  it("shows in the README only output of the tutorial, whose test compares it with the real one", () => {
    const shown = [...read("README.md").matchAll(/^```console\n([^]*?)^```/gm)].flatMap(([, block]) =>
      block!.split("\n"),
    );
    assert.ok(shown.length > 0);
    const tutorial = read("docs/tutorial.md").split("\n");
    for (const line of shown) assert.ok(tutorial.includes(line.replace(/^\$ /, "")), line);
  });

  it("keeps the keys of the other systems off FACE's pages", () => {
    for (const page of ["docs/configuration.md", "docs/resources.md"])
      assert.doesNotMatch(read(page), /`(images\.)?(frontier|frontlas|tenantRuntime)\./);
  });
});
