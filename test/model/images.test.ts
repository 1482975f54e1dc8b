import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import * as fc from "fast-check";
import { signerOf } from "../../model/config/signatures.ts";
import { judge } from "../../model/plan/judge.ts";
import { buildPlan } from "../../model/plan/plan.ts";
import { inputsFromRecords } from "../../model/plan/record.ts";
import { rulesOf } from "../../model/plan/rules/shared.ts";
import { findImageSettings } from "../../model/stack/image-settings.ts";
import { imagesIn, planStack, signedImagesOf } from "../../model/stack/stack.ts";
import { readStackFile } from "../../model/stack/stack-file.ts";
import { newerTags } from "../../model/values/versions.ts";
import { previewFace, withoutCluster } from "../support/mocks.ts";
import { NOW, SEEDED } from "../support/plans.ts";
import { configOf, parse, pinned, shipped } from "../support/stacks.ts";

const { publicKey: key, privateKey } = generateKeyPairSync("ec", {
  namedCurve: "P-256",
  publicKeyEncoding: { type: "spki", format: "pem" },
  privateKeyEncoding: { type: "pkcs8", format: "pem" },
});

describe("a stack's images", () => {
  it("each have a setting, in every system", () => {
    const config = configOf("prod", {
      checks: [{ name: "rows", image: pinned("check") }],
      operator: { image: pinned("operator") },
      runners: { etl: { image: pinned("etl") } },
      pods: { patches: { "face-frontend": { spec: { containers: [{ name: "agent", image: pinned("agent") }] } } } },
      frontier: {},
      tenantRuntime: { server: { image: { tag: "7" } } },
    });
    const settings = findImageSettings(config);
    assert.deepEqual(
      new Set(settings.map(({ written }) => written)),
      new Set(imagesIn(config).map(({ written }) => written)),
    );
    const paths = settings.map(({ path }) => path.join("."));
    for (const path of ["checks.0.image", "backup.image", "operator.image", "tenantRuntime.server.image.tag"])
      assert.ok(paths.includes(path), path);
  });

  it("have newer tags only of the same form", async () => {
    const tags = [
      "1.4.2",
      "1.10.0",
      "1.5",
      "v2.0.0",
      "2.0.0-rc.1",
      "2.0.0-rc.10",
      "25-alpine",
      "26",
      "20270131",
      "latest",
    ];
    assert.deepEqual(newerTags("1.4.2", tags), ["1.10.0"]);
    assert.deepEqual(newerTags("2.0.0-rc.2", [...tags, "2.0.0"]), ["2.0.0", "2.0.0-rc.10"]);
    assert.deepEqual(newerTags("24-alpine", tags), ["25-alpine"]);
    assert.deepEqual(newerTags("24", tags), ["26"]);
    assert.deepEqual(newerTags("latest", tags), []);

    const version = fc.tuple(fc.nat(12), fc.nat(12), fc.nat(12));
    const rank = ([major, minor, patch]: number[]) => major! * 1e4 + minor! * 100 + patch!;
    const property = fc.property(version, version, (a, b) => {
      assert.equal(newerTags(a.join("."), [b.join(".")]).length, Number(rank(b) > rank(a)));
    });
    await fc.assert(property, SEEDED);
  });
});

describe("face:signatures", () => {
  const images = { backend: pinned("vendor/backend"), frontend: pinned("vendor-two/frontend") };
  const signatures = { "registry.example.com/vendor": { key }, "face.test": { key } };

  it("takes the longest entry, by whole names", () => {
    const entries = { "docker.io": { identity: "hub" }, "docker.io/library/node": { identity: "node" } };
    const identityOf = (image: string) => signerOf(image, entries)?.identity;
    assert.deepEqual(["node:24", "nodemon:1", "docker.io.example.com/node"].map(identityOf), [
      "node",
      "hub",
      undefined,
    ]);
  });

  it("names an image as it is written, and verifies it where it is pulled", () => {
    const pods = { registryMirror: { "registry.example.com": "mirror.example.com" } };
    const signed = signedImagesOf(configOf("dev", { images, signatures, pods })).map(({ image }) => image);
    assert.deepEqual(
      signed.filter((image) => image.includes("example")),
      [images.backend.replace("registry", "mirror")],
    );
  });

  it("makes an image that nothing covers a finding, for the command and for the pack alike", () => {
    const plan = planStack(configOf("dev", { images, signatures }));
    const recorded = inputsFromRecords(plan.declared.map(({ object }) => object));
    for (const each of [plan, buildPlan({ ...recorded, declared: plan.declared, systems: plan.systems })]) {
      const found = judge(each, rulesOf(plan.systems), NOW).findings.filter(({ rule }) => rule === "images-signed");
      assert.deepEqual(
        found.map(({ resource, level }) => [resource, level]),
        [["Deployment/face-frontend", "mandatory"]],
      );
    }
  });

  it("refuses half a signer, and a private key without showing it", () => {
    for (const signer of [
      {},
      { identity: "a" },
      { key, issuer: "https://a.example" },
      { key: "cosign.pub" },
      { key: privateKey },
    ]) {
      const parsed = parse({ ...readStackFile(shipped("dev")).raw, signatures: { "face.test": signer } });
      assert.equal(parsed.problems?.length, 1);
      assert.ok(!JSON.stringify(parsed).includes(privateKey.split("\n")[1]!.slice(0, 8)), JSON.stringify(parsed));
    }
  });

  describe("in the program", () => {
    withoutCluster();
    it("refuses before it registers anything", async () => {
      await assert.rejects(previewFace("dev", { signatures }), /Refused[^]*\[signed\] face\.test.* is a tag/);
    });
  });
});
