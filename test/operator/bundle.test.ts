import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { CHECKOUT } from "../../sandbox/project.ts";

describe("the operator's bundle", () => {
  it("fits a ConfigMap and holds no path of the machine that built it", () => {
    const bundle = bundleOwnProgram("operator/face");
    assert.ok(Buffer.byteLength(bundle) < 1024 * 1024);
    assert.ok(!bundle.includes(CHECKOUT) && !bundle.includes("node_modules"));
  });
});
