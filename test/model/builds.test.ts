import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { refuseIncompatible } from "../../cli/backup/choose.ts";
import { findDroppedKeys } from "../../components/face/keys.ts";
import { BOOT_ERRORS } from "../../model/face/backend/boot-errors.ts";
import { bucketsOf, buildHelper, encryptedByFace } from "../../model/face/backup/helper.ts";
import { dataLocationOf, describeUnacknowledged } from "../../model/face/database/data-location.ts";
import { collisionsAmong } from "../../model/stack/collisions.ts";
import { planStack } from "../../model/stack/stack.ts";
import { rcloneEnvOf } from "../../services/backup/rclone-config.ts";
import { envOf, findingsOf, objectIn, planOf, podIn } from "../support/plans.ts";
import { configOf } from "../support/stacks.ts";

const TIDE = { build: "tide" };
const BACKUP = {
  backup: { url: "https://vault.example.com", bucket: "backups" },
  existingSecrets: ["core-mesh-ca", "objectstore-creds", "face-backup"],
};
const onAws = (buckets?: object) => ({
  objectStore: { endpoint: "s3.eu-west-1.amazonaws.com:443", tls: true, buckets },
});
const named = (prefix: string) => ({
  records: `${prefix}-records`,
  appfs: `${prefix}-appfs`,
  documents: `${prefix}-documents`,
});
const controlPlaneOf = (settings = {}) => podIn(planOf("dev", settings), "face-control-plane");

describe("FACE's later build", () => {
  it("gets the one envelope key under its own names, and has no Litestream", () => {
    for (const workload of ["face-control-plane", "face-runner-etl", "face-runner"]) {
      const pod = podIn(planOf("dev", { ...TIDE, staticRunner: {} }), workload);
      const env = envOf(pod.containers[0]);
      assert.equal(env.TIDE_ENVELOPE_KEK, "core-envelope-kek:CORE_ENVELOPE_KEK");
      assert.deepEqual(
        Object.keys(env).filter((name) => /^(CORE_|MINIO_(?!BUCKET))/.test(name)),
        [],
      );
      assert.deepEqual(
        pod.initContainers.map(({ name }) => name),
        ["connections-perms", "raft-perms", "ensure-bucket", "keeper"],
      );
    }
  });

  it("breaks no rule that the earlier build keeps", () => {
    const rules = (settings: object) => findingsOf(planOf("prod", settings)).map(({ rule }) => rule);
    assert.deepEqual(rules(TIDE), rules({}));
  });

  for (const [settings, refusal] of [
    [onAws(named("acme")), /objectStore.+buckets.*core cannot name its buckets/],
    [{ ...TIDE, runners: { etl: { ephemeralDatabase: true } } }, /runners.+etl.+ephemeralDatabase.*has no database/],
    [{ ...TIDE, operator: { install: false } }, /needs this project's operator/],
  ] as const)
    it(`refuses ${JSON.stringify(settings)}`, () => assert.throws(() => configOf("dev", settings), refusal));

  it("is told of a variable under its earlier name", () => {
    const controlPlane = { env: [{ name: "CORE_HEALTH_URL", value: "http://health" }] };
    assert.match(JSON.stringify(findingsOf(planOf("dev", { ...TIDE, controlPlane }))), /Use TIDE_HEALTH_URL/);
  });

  it("may use AWS S3 once all its buckets have names of their own", () => {
    const isRefused = (buckets?: object) =>
      findingsOf(planOf("dev", { ...TIDE, ...onAws(buckets) })).some(({ rule }) => rule === "store-not-aws");
    assert.deepEqual([undefined, { ...named("acme"), documents: undefined }, named("acme")].map(isRefused), [
      true,
      true,
      false,
    ]);
    const { RCLONE_CONFIG_STORE_REGION } = rcloneEnvOf({
      OBJECTSTORE_ENDPOINT: "https://s3.eu-west-1.amazonaws.com:443",
    });
    assert.equal(RCLONE_CONFIG_STORE_REGION, "eu-west-1");
  });

  it("shares a store with other installations, but no bucket", () => {
    const shared = (...all: object[]) => {
      const stacks = all.map((settings, index) => {
        const config = configOf("dev", { namespace: `face-${index}`, crds: false, ...settings });
        return { name: String(index), config, plan: planStack(config) };
      });
      return collisionsAmong(stacks)(stacks[0]!).map(({ what }) => /the (bucket \S+|object store)/.exec(what)![1]);
    };
    const tide = (buckets: object) => ({ ...TIDE, ...onAws(buckets) });
    assert.deepEqual(shared(tide(named("acme")), tide(named("globex"))), []);
    assert.deepEqual(shared(tide(named("acme")), tide({ ...named("globex"), records: "acme-appfs" })), [
      "bucket acme-appfs",
    ]);
    assert.deepEqual(shared(onAws(), tide({ ...named("globex"), records: undefined })), ["bucket core"]);
    assert.deepEqual(shared(onAws(), onAws()), ["object store"]);
  });

  it("starts on no other buckets, in a move or after it, unless that is acknowledged", () => {
    const [core, tide, renamed] = [{}, TIDE, { ...TIDE, objectStore: { buckets: { appfs: "other" } } }].map(
      (settings) => dataLocationOf(controlPlaneOf(settings)),
    );
    assert.equal(describeUnacknowledged(core!, tide!, []), undefined);
    for (const from of [core!, tide!]) {
      assert.match(describeUnacknowledged(from, renamed!, [])!, /to \{"appfsBucket":"other"\}$/);
      assert.equal(describeUnacknowledged(from, renamed!, [{ appfsBucket: "other" }]), undefined);
    }
  });

  it("has the volumes of the earlier build, with a database's path at which there is no file", () => {
    for (const controlPlane of [{}, { litestreamBucket: "restored" }, { storage: { size: "1Gi" } }]) {
      const [core, tide] = [{}, TIDE].map((build) => controlPlaneOf({ ...build, controlPlane }));
      assert.deepEqual(
        [tide.volumes, tide.containers[0].volumeMounts],
        [core.volumes, core.containers[0].volumeMounts],
      );
      assert.equal(envOf(tide.containers[0]).SQLITE_PATH, "/data/unused.db");
    }
  });

  it("has its three buckets backed up, under the key's usual name", () => {
    const plan = planOf("dev", { ...TIDE, ...BACKUP, ...onAws(named("acme")) });
    const pod = podIn(plan, "face-control-plane");
    assert.deepEqual(bucketsOf(pod, []), ["acme-records", "acme-appfs", "acme-documents"]);
    assert.deepEqual(encryptedByFace(pod), ["acme-records", "acme-appfs"]);
    const { template } = objectIn(plan, "CronJob/face-backup").spec.jobTemplate.spec;
    const helper = buildHelper(template, pod, { do: "save" } as never, {}) as never as { spec: typeof pod };
    assert.equal(envOf(helper.spec.containers[0]).CORE_ENVELOPE_KEK, "core-envelope-kek:CORE_ENVELOPE_KEK");
  });

  it("restores no backup of the other build", () => {
    const restore = (build: string | undefined, settings: object) => () =>
      refuseIncompatible(
        { id: "1", tenant: "acme", build, parts: [] } as never,
        configOf("dev", { ...BACKUP, ...onAws(), ...settings }) as never,
      );
    assert.throws(restore(undefined, TIDE), /is of FACE's build core/);
    assert.throws(restore("tide", {}), /is of FACE's build tide/);
  });

  it("gets no second key beside the one that the vendor's operator has made", async () => {
    const found = { secrets: new Map([["tide-envelope-kek", {}]]), running: [] };
    assert.match(
      (await findDroppedKeys(["new"] as never, found as never, configOf("dev", TIDE) as never)).join(),
      /would make a second one/,
    );
  });

  it("is told from the earlier build by its log, and so is that", () => {
    const fixOf = (line: string) =>
      BOOT_ERRORS.find(({ pattern, isInStatus }) => isInStatus && pattern.test(line))?.fix;
    assert.match(
      fixOf("FACE appfs root: approot: at-rest KEK unavailable: TIDE_ENVELOPE_KEK")!,
      /^Set face:build to tide/,
    );
    assert.match(fixOf("at-rest KEK unavailable: CORE_ENVELOPE_KEK is not set")!, /^Set face:build to core/);
    assert.equal(fixOf("at-rest KEK unavailable: TIDE_ENVELOPE_KEK is not valid base64"), undefined);
  });
});
