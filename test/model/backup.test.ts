import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { generateIdentity, identityToRecipient } from "age-encryption";
import * as fc from "fast-check";
import { choose, refuseIncompatible } from "../../cli/backup/choose.ts";
import { findCheckpoint } from "../../model/face/backup/choice.ts";
import { idAt, KINDS } from "../../model/face/backup/manifest.ts";
import { findExpired } from "../../model/face/backup/retention.ts";
import { describeBackups, LATE_ANNOTATION } from "../../model/face/backup/freshness.ts";
import { STATE_ANNOTATION } from "../../model/face/backup/state.ts";
import { findingsOf, NOW, objectIn, planOf, SEEDED } from "../support/plans.ts";
import { configOf } from "../support/stacks.ts";

const HOUR = 3_600_000;
const PINNED = `docker.io/rclone/rclone@sha256:${"1".repeat(64)}`;
const backup = { url: "https://s3.example.com", bucket: "backups", image: PINNED };
const withBackups = (stack: string, more = {}) => ({
  backup: { ...backup, ...more },
  existingSecrets: [...configOf(stack).existingSecrets, "face-backup"],
});

const ROLE = "arn:aws:iam::111122223333:role/face-backup";
const INSTALLATION = { id: "ours", keys: ["key"], tenant: "acme" };

function aged(hours: number, state = "good", kind = "regular", more: Record<string, unknown> = {}) {
  const time = new Date(NOW.getTime() - hours * HOUR).toISOString();
  const id = idAt(new Date(time), "abcd");
  const manifest = {
    id,
    kind,
    startedAt: time,
    endedAt: time,
    installation: "ours",
    tenant: "acme",
    keys: ["key"],
    ...more,
  };
  return { id, state, installation: manifest.installation, problems: [], manifest } as never as Parameters<
    typeof choose
  >[0][number];
}

describe("which backups are kept", () => {
  it("are the last few, and the last of each day, week and month", () => {
    const all = Array.from({ length: 2 * 90 }, (_own, index) => aged(12 * index + 1));
    const expired = findExpired(all, { last: 2, daily: 3, weekly: 2, monthly: 3 }, NOW.getTime());
    assert.deepEqual(
      all.flatMap(({ id }) => (expired.includes(id) ? [] : id.slice(0, 11))),
      ["20270101-11", "20261231-23", "20261230-23", "20261227-23", "20261130-23"],
    );
  });

  it("include the last one that carries a key which a kept one needs", () => {
    const all = [
      aged(4, "good", "regular", { escrow: "x" }),
      aged(3, "good", "regular", { escrow: "x" }),
      aged(2),
      aged(1),
    ];
    assert.deepEqual(findExpired(all, { last: 1, daily: 0, weekly: 0, monthly: 0 }, NOW.getTime()), [
      all[0]!.id,
      all[2]!.id,
    ]);
  });

  it("always include the newest good one of each kind, and stay kept in a second pruning", async () => {
    const one = fc.tuple(fc.nat(5000), fc.constantFrom("good", "damaged", "unfinished"), fc.constantFrom(...KINDS));
    const keep = fc.record({
      last: fc.integer({ min: 1, max: 3 }),
      daily: fc.nat(3),
      weekly: fc.nat(3),
      monthly: fc.nat(3),
    });
    await fc.assert(
      fc.property(fc.uniqueArray(one, { selector: ([hours]) => hours }), keep, (given, keep) => {
        const all = given.sort(([a], [b]) => a - b).map((each) => aged(...each));
        const expired = findExpired(all, keep, NOW.getTime());
        for (const kind of KINDS)
          assert.ok(
            !expired.includes(all.find(({ state, manifest }) => state === "good" && manifest!.kind === kind)?.id ?? ""),
          );
        assert.deepEqual(
          findExpired(
            all.filter(({ id }) => !expired.includes(id)),
            keep,
            NOW.getTime(),
          ),
          [],
        );
      }),
      SEEDED,
    );
  });
});

describe("the backup that a restore takes", () => {
  const all = [aged(30), aged(20), aged(10, "damaged"), aged(5, "good", "before-restore")];

  const said: string[] = [];
  const chosen = (backups: typeof all, asked = {}) => {
    said.length = 0;
    return backups.findIndex(
      ({ id }) => id === choose(backups, INSTALLATION, { stack: "prod", ...asked }, (text) => said.push(text)).id,
    );
  };

  it("is the newest good one that no restore has saved, or the newest before a time, or the one named", () => {
    const time = new Date(NOW.getTime() - 21 * HOUR).toISOString();
    assert.deepEqual(
      [{ time }, { backup: all[3]!.id }, {}].map((asked) => chosen(all, asked)),
      [0, 3, 1],
    );
    assert.equal(said[0], `Note: backup ${all[2]!.id} is newer, but damaged.`);
  });

  it("is a damaged one only with --skip-damaged, which the refusal names, and never one from after the time", () => {
    assert.throws(
      () => chosen(all, { backup: all[2]!.id }),
      /is damaged\. \n.*facectl restore prod --backup \S+ --skip-damaged$/,
    );
    assert.throws(() => chosen([all[2]!]), /--skip-damaged$/);
    assert.equal(chosen(all, { skipDamaged: true }), 2);
    assert.throws(() => chosen(all, { time: "2020-01-01T00:00:00.000Z" }), /no backup from before/);
  });

  it("is another installation's only if this one has none, and then one of the same tenant", () => {
    const lost = aged(9, "good", "regular", { installation: "lost" });
    const neighbour = aged(8, "good", "regular", { installation: "neighbour", tenant: "globex" });
    assert.equal(chosen([all[1]!, lost, neighbour]), 0);
    assert.match(said[0]!, /also has backups of another installation/);
    assert.equal(chosen([lost, neighbour, all[3]!]), 0);
    assert.match(said[0]!, /another installation made backup/);
  });

  it("counts as this installation's, if it names none, only when it has one of its keys", () => {
    const unnamed = (hours: number, key: string) =>
      aged(hours, "good", "regular", { installation: undefined, keys: ["retired", key] });
    assert.equal(chosen([unnamed(9, "key"), unnamed(8, "other")]), 0);
  });

  it("is, for a rollback, the last checkpoint of that release, unless it came back only to crash on later data", () => {
    const found = (...made: [string, boolean?][]) => {
      const backups = made.map(([image, wasFailing], index) =>
        aged(9 - index, "good", "checkpoint", { image, wasFailing }),
      );
      return backups.indexOf(findCheckpoint(backups, INSTALLATION, "face:1", "")!);
    };
    assert.equal(found(["face:1"], ["face:1", true], ["face:2"]), 1);
    assert.equal(found(["face:1"], ["face:2"], ["face:1", true]), 0);
    assert.equal(found(["face:1"], ["face:2"], ["face:1"]), 2);
  });

  it("has the stack's tenant and its buckets", () => {
    const manifest = { id: "x", tenant: "acme", parts: [{ name: "bucket/core" }, { name: "bucket/face" }] } as never;
    const fit = (more: object) =>
      refuseIncompatible(manifest, configOf("dev", { ...withBackups("dev"), ...more }) as never);
    fit({});
    assert.throws(() => fit({ tenant: "globex" }), /is of the tenant acme/);
    assert.throws(
      () => fit({ controlPlane: { env: [{ name: "OBJECTSTORE_BUCKET", value: "other" }] } }),
      /has the buckets core, face, and the stack has other, face/,
    );
  });
});

describe("a stack with backups", () => {
  it("gives its Jobs the house rules, and lets them reach both stores", () => {
    const plan = planOf("dev", {
      ...withBackups("dev"),
      networkPolicies: {},
      pods: { labels: { team: "a" }, proxy: { url: "http://proxy:3128" } },
    });
    const { metadata, spec } = objectIn(plan, "CronJob/face-backup").spec.jobTemplate.spec.template;
    assert.equal(metadata.labels.team, "a");
    assert.match(spec.containers[0].env.find(({ name }) => name === "NO_PROXY").value, /,face-objectd/);
    const ports = objectIn(plan, "NetworkPolicy/face-backup").spec.egress.map(({ ports: [{ port }] }) => port);
    assert.deepEqual(ports, [53, 443, 9000, 3128, 443]);
    assert.match(JSON.stringify(objectIn(plan, "NetworkPolicy/face-objectd").spec.ingress), /face-backup/);
  });

  it("is refused with FACE's own store as the second, or a private key as a recipient, which is not shown", () => {
    assert.throws(
      () => configOf("dev", withBackups("dev", { url: "http://face-objectd.face-dev.svc:9000" })),
      /it is FACE's own store/,
    );
    assert.throws(
      () => configOf("dev", withBackups("dev", { escrowTo: ["AGE-SECRET-KEY-1HUNTER2"] })),
      /^(?![^]*HUNTER2)[^]*starts with age1/,
    );
  });

  it("takes any bucket and region that a store may have, and no recipient with a mistyped letter", async () => {
    const recipient = await identityToRecipient(await generateIdentity());
    for (const region of ["auto", "US", "my_zone"])
      configOf("dev", withBackups("dev", { bucket: "backups.example.com", region, escrowTo: [recipient] }));
    const mistyped = recipient.slice(0, 20) + (recipient[20] === "q" ? "p" : "q") + recipient.slice(21);
    assert.throws(() => configOf("dev", withBackups("dev", { escrowTo: [mistyped] })), /checksum is wrong/);
    assert.throws(() => configOf("dev", withBackups("dev", { bucket: "a..b" })), /"backup","bucket"/);
  });

  it("is refused with a schedule that Kubernetes would refuse, or that never comes", () => {
    const faults = {
      "0 24 * * *": "hour",
      "0 2 * * 7": "weekday",
      "0 2 L * *": "day",
      "0 2 * * fri-mon": "weekday",
      "*/0 * * * *": "minute",
      "0 2 30 2 *": "No day",
      "0 2 * *": "five",
    };
    for (const [schedule, fault] of Object.entries(faults))
      assert.throws(() => configOf("dev", withBackups("dev", { schedule })), RegExp(`"backup","schedule".*${fault}`));
  });

  it("is late two hours after the longest gap of its schedule, unless it says when", () => {
    const lateAfter = (more: object) =>
      Number(
        objectIn(planOf("dev", withBackups("dev", more)), "Lease/face.backup").metadata.annotations[LATE_ANNOTATION],
      );
    const gaps = {
      "17 2 * * *": 24,
      "@hourly": 1,
      "0 2 * * 0": 168,
      "0 9,17 * * MON-fri": 64,
      "0 0 1 * *": 744,
      "0 0 1 * 1": 168,
      "0 3/6 * * ?": 6,
      "0 0 29 feb *": 35_064,
    };
    for (const [schedule, hours] of Object.entries(gaps)) assert.equal(lateAfter({ schedule }), hours + 2, schedule);
    assert.equal(lateAfter({ schedule: "@weekly", lateAfterHours: 30 }), 30);
  });

  it("needs a reader if it requires rehearsals", () => {
    const requiring = (more: object) => () =>
      configOf("prod", { ...withBackups("prod", more), promotion: { rehearse: true } });
    assert.throws(requiring({}), /"promotion","rehearse".*backupReaderAccessKey/);
    assert.throws(requiring({ workloadIdentity: { roleArn: ROLE } }), /readerRoleArn/);
    requiring({ workloadIdentity: {} })();
  });

  it("has no keys under workload identity, and may reach whatever gives it credentials", () => {
    const planWith = (workloadIdentity: object) => planOf("prod", { backup: { ...backup, workloadIdentity } });
    const irsa = planWith({ roleArn: ROLE });
    const podIdentity = planWith({});
    assert.deepEqual(
      [irsa, podIdentity].flatMap((plan) => findingsOf(plan)),
      [],
    );
    assert.doesNotMatch(JSON.stringify(objectIn(irsa, "CronJob/face-backup")), /secretKeyRef/);
    assert.equal(objectIn(irsa, "ServiceAccount/face-backup").metadata.annotations["eks.amazonaws.com/role-arn"], ROLE);
    assert.match(
      JSON.stringify(objectIn(podIdentity, "NetworkPolicy/face-backup").spec.egress),
      /169\.254\.170\.23\/32"}}\],"ports":\[{"protocol":"TCP","port":80}/,
    );
  });

  it("is late once its last good backup is too old, or it has had none for as long", () => {
    const remark = (created: number, last?: number) => {
      const ago = (hours: number) => new Date(NOW.getTime() - hours * HOUR).toISOString();
      const { metadata } = objectIn(planOf("dev", withBackups("dev")), "Lease/face.backup");
      metadata.annotations[STATE_ANNOTATION] = JSON.stringify({ lastGood: last && { id: "x", at: ago(last) } });
      return describeBackups({ metadata: { ...metadata, creationTimestamp: ago(created) } } as never, NOW).isFault;
    };
    assert.deepEqual([remark(25), remark(27), remark(99, 25), remark(99, 27)], [false, true, false, true]);
  });
});
