import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { command, succeeds } from "../support/command.ts";

describe("an operator's bundle", () => {
  for (const program of ["operator/face", "operator/frontier"])
    it(`fits a ConfigMap and holds no path of the machine that built it: ${program}`, () => {
      const bundle = bundleOwnProgram(program);
      assert.ok(Buffer.byteLength(bundle) < 1024 * 1024);
      assert.ok(!bundle.includes(CHECKOUT) && !bundle.includes("node_modules"));
    });
});

describe("a checkout's cache of bundles", () => {
  it("is used while no source has changed, and no longer", async () => {
    const copy = mkdtempSync(join(tmpdir(), "face-cache-"));
    for (const folder of ["lib", "package.json"])
      cpSync(join(CHECKOUT, folder), join(copy, folder), { recursive: true });
    mkdirSync(join(copy, "node_modules"));
    symlinkSync(join(CHECKOUT, "node_modules/esbuild"), join(copy, "node_modules/esbuild"));
    mkdirSync(join(copy, "program"));
    writeFileSync(join(copy, "program/main.ts"), 'import "./part.ts";');
    const script = 'console.log((await import("./lib/programs.ts")).bundleOwnProgram("program"))';
    const bundle = async () => (await succeeds(command(process.execPath, ["-e", script], { cwd: copy }))).stdout;
    for (const word of ["one", "two"]) {
      writeFileSync(join(copy, "program/part.ts"), `console.log("${word}");`);
      assert.ok((await bundle()).includes(word));
    }
    rmSync(join(copy, "node_modules/esbuild"));
    assert.ok((await bundle()).includes("two"));
    rmSync(copy, { recursive: true });
  });
});
