import { describe, it } from "mocha";
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { matchesPattern } from "../../model/values/pattern.ts";
import { masked, redactor } from "../../model/values/secrecy.ts";
import { SEEDED } from "../support/plans.ts";

describe("what hides secrets", () => {
  it("hides any known secret in a line, as it is and as programs encode it", async () => {
    await fc.assert(
      fc.property(
        fc.string({ minLength: 8, unit: "grapheme-ascii" }).filter((text) => text.trim().length >= 8),
        (text) => {
          const secret = text.trim();
          const bytes = Buffer.from(secret);
          const forms = [
            secret,
            JSON.stringify(secret).slice(1, -1),
            encodeURIComponent(secret),
            bytes.toString("base64"),
            bytes.toString("hex"),
          ];
          for (const form of forms) assert.equal(redactor([bytes])(`→${form}←`), "→[secret]←");
        },
      ),
      SEEDED,
    );
  });

  it("hides one line of a PEM, one key of a list, and a short value only as a word", () => {
    const line = "MIGHAgEAMBMGByqGSM49AgEG";
    const key = btoa("k".repeat(32));
    const redact = redactor(
      [`-----BEGIN KEY-----\n${line}\n`, `${btoa("j".repeat(32))},${key}`, "id"].map((value) => Buffer.from(value)),
    );
    assert.equal(redact(`${line} ${key} id invalid`), "[secret] [secret] [secret] invalid");
  });

  it("leaves the names of Secrets and of their keys, and settings that only sound alike", () => {
    const pod = {
      env: [
        { name: "A", valueFrom: { secretKeyRef: { name: "s", key: "password" } } },
        { name: "MAX_TOKENS", value: "9" },
      ],
      volumes: [{ name: "v", secret: { secretName: "tls" } }],
      topologyKey: "zone",
    };
    assert.deepEqual(masked(pod), pod);
  });

  it("hides a secretKey, unless it is the name of a key that an ExternalSecret fills", () => {
    const data = [{ secretKey: "access-key" }];
    assert.deepEqual(masked({ data, login: { secretKey: "hunter2" } }), { data, login: { secretKey: "[secret]" } });
  });
});

describe("a pattern", () => {
  it("matches what the like regular expression does", async () => {
    const text = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
    await fc.assert(
      fc.property(text("a", "b"), text("a", "b", "*"), (text, pattern) =>
        assert.equal(matchesPattern(text, pattern), RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(text)),
      ),
      { ...SEEDED, numRuns: 2000 },
    );
  });
});
