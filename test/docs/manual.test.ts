import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import * as z from "zod";
import { generate } from "../../docs/generate.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { fillBlanks, shipped } from "../support/stacks.ts";

const read = (file: string) => readFileSync(join(CHECKOUT, file), "utf8");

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
    const pages = readdirSync(join(CHECKOUT, "docs"), { recursive: true }).map((name) => `docs/${name}`);
    for (const page of ["README.md", ...pages.filter((name) => name.endsWith(".md"))]) {
      for (const [, path, anchor] of read(page).matchAll(/\]\((?!http)([^)#]*)(?:#([^)]+))?\)/g)) {
        const target = path ? join(dirname(page), path) : page;
        assert.ok(existsSync(join(CHECKOUT, target)), `${page}: ${target}`);
        if (anchor)
          assert.match(read(target), new RegExp(`^#+ ${anchor.replaceAll("-", "[- ]")}$`, "im"), `${page}: ${anchor}`);
      }
    }
  });
});
