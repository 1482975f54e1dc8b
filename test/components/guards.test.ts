import { before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import * as fc from "fast-check";
import * as pulumi from "@pulumi/pulumi";
import { findLostData, findUnusableSecrets, findWeakenedNamespace } from "../../components/core/guards.ts";
import { findDroppedKeys } from "../../components/face/keys.ts";
import { createCa, issueLeaf } from "../../lib/pki/certificates.ts";
import { fingerprintOf } from "../../model/face/secrets/envelope-key.ts";
import { buildNamespace } from "../../model/kube/objects.ts";
import { describeAbandoned } from "../../model/plan/abandonment.ts";
import { systemNamespaceOf } from "../../model/plan/system.ts";
import { planStack } from "../../model/stack/stack.ts";
import { MTLS } from "../fixtures/frontier.ts";
import { SEEDED } from "../support/plans.ts";
import { configOf, parse } from "../support/stacks.ts";

const NOTHING = { namespace: undefined, record: undefined, secrets: new Map(), claims: new Map(), running: [] };

function subjectOf(settings: object) {
  const isFace = !("frontier" in settings || "tenantRuntime" in settings);
  const config = isFace
    ? configOf("dev", settings)
    : parse({ environment: "dev", cluster: { context: "c" }, ...settings }).config;
  const [system] = config.systems;
  return { config, system, systemNamespace: systemNamespaceOf(system, config), plan: planStack(config) };
}

const secretsWith = (secrets: Record<string, Record<string, string>>) =>
  new Map(
    Object.entries(secrets).map(([name, values]) => {
      const data = Object.entries(values).map(([key, text]) => [key, Buffer.from(text).toString("base64")]);
      return [name, { metadata: { name }, data: Object.fromEntries(data) }];
    }),
  );

describe("the guard against abandoning data", () => {
  function lost(before: object, after: object, status: object = { dataLocation: {} }) {
    const running = subjectOf(before).plan.pods.map(({ object, origin }) => ({
      workload: object,
      owner: origin.object === object ? undefined : { ...origin.object, status },
    }));
    return findLostData(subjectOf(after), { ...NOTHING, running });
  }
  const names = (...args: Parameters<typeof lost>) => lost(...args).map(({ resource }) => resource);
  const CP = "ControlPlane/face-control-plane";
  const ETL = "FaceInstance/etl";
  const STORE = "Deployment/face-objectd";
  const valkey = (persistence: boolean) => ({ frontier: { valkey: { persistence } } });

  for (const [what, before, after, expected] of [
    [
      "a new image, size and runner",
      {},
      { images: { backend: "b:2", frontend: "f:2" }, runners: { etl: { computeUnits: 2 }, more: {} } },
      [],
    ],
    ["scaling to zero", {}, { controlPlane: { replicas: 0 }, runners: { etl: { suspend: true } } }, []],
    ["a new name for the control plane", {}, { controlPlane: { name: "face-main" } }, [CP]],
    ["a runner that is removed or renamed", {}, { runners: { elt: {} } }, [ETL]],
    ["keys for another store", {}, { existingSecrets: ["objectstore-creds"] }, [STORE]],
    ["another store", {}, { objectStore: { endpoint: "other:9000" } }, [STORE, CP, ETL]],
    ["another bucket", {}, { controlPlane: { litestreamBucket: "other" } }, [CP]],
    [
      "an acknowledged bucket",
      {},
      { controlPlane: { litestreamBucket: "other", acknowledge: { litestreamBucket: "other" } } },
      [],
    ],
    ["leaving a claim", { controlPlane: { storage: {} } }, {}, [CP, ETL]],
    ["the static runner's removal", { staticRunner: {} }, {}, ["Deployment/face-runner"]],
    [
      "the static runner's bucket",
      { staticRunner: {} },
      { staticRunner: { litestreamBucket: "other" } },
      ["Deployment/face-runner"],
    ],
    ["Valkey's claim", valkey(true), valkey(false), ["Deployment/frontier-redis"]],
    ["a first claim for Valkey", valkey(false), valkey(true), []],
  ] as const) {
    it(`names ${expected.join(", ") || "nothing"} for ${what}`, () => assert.deepEqual(names(before, after), expected));
  }

  it("lets a backend that has never started go", () => assert.deepEqual(names({}, { runners: {} }, {}), []));

  it("says what is lost, and how to go on", () => {
    const [abandoned] = lost({ controlPlane: { storage: {} } }, { controlPlane: { storage: {}, name: "face-main" } });
    assert.match(
      describeAbandoned(abandoned!),
      /replica in the bucket face-dev-face-control-plane-\w+, and the claim face-control-plane-state\. .* list ControlPlane\/face-control-plane under face:abandon/,
    );
  });

  it("names a claim that a new class would replace, and ignores a class that the cluster filled in", () => {
    const replaced = (applied: boolean, storageClassName?: string) => {
      const managedFields = [
        { operation: "Apply", fieldsV1: { "f:spec": applied ? { "f:storageClassName": {} } : {} } },
      ];
      const live = { metadata: { managedFields }, spec: { storageClassName: "slow" }, status: { phase: "Bound" } };
      const subject = subjectOf({ objectStore: storageClassName ? { storageClassName } : {} });
      return findLostData(subject, { ...NOTHING, claims: new Map([["face-objectd", live]]) }).length;
    };
    assert.deepEqual(
      [replaced(false), replaced(true, "slow"), replaced(true, "fast"), replaced(true), replaced(false, "fast")],
      [0, 0, 1, 1, 1],
    );
  });
});

describe("the guard of the envelope keys", () => {
  it("refuses exactly the updates after which a key in use is neither kept nor given up", async () => {
    const keys = Array.from({ length: 4 }, () => randomBytes(32).toString("base64"));
    const some = fc.shuffledSubarray(keys);
    const property = fc.asyncProperty(
      some,
      some,
      fc.shuffledSubarray(keys, { minLength: 1 }),
      some,
      async (inSecret, inStatus, kept, givenUp) => {
        const [CORE_ENVELOPE_KEK = "", ...retired] = inSecret;
        const [envelopeKeyFingerprint, ...retiredKeyFingerprints] = inStatus.map(fingerprintOf);
        const found = {
          ...NOTHING,
          secrets: secretsWith({
            "core-envelope-kek": { CORE_ENVELOPE_KEK, CORE_ENVELOPE_KEK_RETIRED: retired.join("\n") },
          }),
          running: [{ owner: { status: { envelopeKeyFingerprint, retiredKeyFingerprints } } }],
        };
        const config = { controlPlane: { acknowledge: { lostKeys: givenUp.map(fingerprintOf) } } };
        const said = (
          await findDroppedKeys(
            kept.map((key) => pulumi.secret(key)),
            found,
            config,
          )
        ).join();
        for (const key of keys) {
          const isDropped = [...inSecret, ...inStatus].includes(key) && ![...kept, ...givenUp].includes(key);
          assert.deepEqual([said.includes(fingerprintOf(key)!), said.includes(key)], [isDropped, false]);
        }
      },
    );
    await fc.assert(property, SEEDED);
  });
});

describe("the guard of Secrets' values", () => {
  let ca, other, leaf, expired;
  before(async () => {
    [ca, other] = await Promise.all([1, 2].map(() => createCa({ commonName: "ca", days: 1 })));
    expired = await createCa({ commonName: "ca", days: 1, now: new Date(0) });
    leaf = await issueLeaf(ca, { commonName: "web", days: 1 });
  });

  const inConfig = (values: Record<string, string | undefined>) => {
    const subject = subjectOf({ existingSecrets: [], controlPlane: { replicas: 0 } });
    const slots = subject.system.slotsOf(subject.config).filter(({ setting }) => setting in values);
    return findUnusableSecrets(
      subject,
      undefined,
      slots.map((slot) => ({ ...slot, value: values[slot.setting] })),
    ).join("\n");
  };
  const inCluster = (settings: object, secrets: Parameters<typeof secretsWith>[0]) =>
    findUnusableSecrets(subjectOf(settings), { ...NOTHING, secrets: secretsWith(secrets) }, []).join("\n");
  const mesh = (meshCaCert: string, meshCaKey: string) => inConfig({ meshCaCert, meshCaKey });

  it("passes good values, blank optional ones, and those that are not known yet", () => {
    assert.equal(mesh(ca.cert.replaceAll("\n", "\r\n"), ca.key), "");
    assert.equal(inConfig({ adminPassword: "x", license: "", sessionSecret: undefined }), "");
  });

  it("refuses a blank or binary setting by its key", () => {
    for (const setting of ["adminPassword", "sessionSecret", "objectStoreAccessKey", "objectStoreSecretKey"])
      for (const blank of ["", " \n"])
        assert.equal(inConfig({ [setting]: blank }), `face:${setting}: it is empty. Give it a value.`);
    assert.match(inConfig({ license: Buffer.from("text", "utf16le").toString() }), /^face:license: it has a zero byte/);
  });

  it("refuses a mesh CA that FACE could not sign with", () => {
    assert.match(mesh(leaf.cert, leaf.key), /^face:meshCaCert: .* it is no CA/);
    assert.match(mesh(ca.key, ca.cert), /^face:meshCaCert: it is not a PEM certificate/);
    assert.match(mesh(ca.cert, ""), /^face:meshCaKey: it is not an unencrypted PEM key/);
    assert.match(mesh(ca.cert, other.key), /^face:meshCaKey: it is not the key of/);
    assert.match(mesh(expired.cert, expired.key), /^face:meshCaCert: it expired at 1970/);
  });

  it("judges someone else's Secret too, unless nothing runs", () => {
    const key = randomBytes(32).toString("base64");
    const keys = { "core-envelope-kek": { CORE_ENVELOPE_KEK: `${key}\n`, CORE_ENVELOPE_KEK_RETIRED: `${key}, short` } };
    const listed = { existingSecrets: ["core-envelope-kek"] };
    assert.match(
      inCluster(listed, keys),
      /^CORE_ENVELOPE_KEK_RETIRED of Secret core-envelope-kek is not base64 of 32 bytes[^\n]*$/,
    );
    assert.equal(inCluster({ ...listed, controlPlane: { replicas: 0 }, runners: {} }, keys), "");
  });

  it("judges those of Frontier and of the runtime", () => {
    const frontier = {
      existingSecrets: ["edge-server-cert", "edge-ca", "frontier-redis"],
      spec: { frontier: { edgebound: { tls: MTLS } } },
    };
    const secrets = (key: string, password: string) => ({
      "edge-server-cert": { "tls.crt": leaf.cert, "tls.key": key },
      "edge-ca": { "ca.crt": ca.cert },
      "frontier-redis": { password },
    });
    assert.equal(inCluster({ frontier }, secrets(leaf.key, "p")), "");
    assert.match(
      inCluster({ frontier }, secrets(ca.key, "")),
      /frontier-redis is empty[^]*tls.key of Secret edge-server-cert is not the key/,
    );
    const token = (token: string) =>
      inCluster(
        { tenantRuntime: { existingSecrets: ["runtime-router-token"] } },
        { "runtime-router-token": { token } },
      );
    assert.deepEqual(
      ["x".repeat(16), "short", `${"x".repeat(16)}\n`].map((text) => token(text) !== ""),
      [false, true, true],
    );
  });
});

describe("the guard of a namespace's Pod Security", () => {
  const said = (level, settings: object) =>
    findWeakenedNamespace(subjectOf(settings), { ...NOTHING, namespace: buildNamespace("own", level) }).join();

  it("refuses to lower it, for any system, and lets it rise", () => {
    assert.match(
      said("restricted", {}),
      /restricted, and this stack would lower that to privileged\. Set face:controlPlane.storage/,
    );
    assert.match(
      said("restricted", { frontier: { podSecurity: "baseline" } }),
      /lower that to baseline\. Lower it yourself/,
    );
    assert.deepEqual(
      [said("privileged", {}), said(undefined, {}), said("baseline", { controlPlane: { storage: {} } })],
      ["", "", ""],
    );
  });
});
