import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { restoreDatabase } from "../../cli/deploy/restore-database.ts";
import { runUp } from "../../cli/deploy/up.ts";
import { defaultLitestreamBucket } from "../../model/face/backend/env.ts";
import { LEDGER_ANNOTATION, type ReplicaSpan } from "../../model/face/database/ledger.ts";
import { MemoryStacks } from "../support/memory-stacks.ts";

const NAME = "face-control-plane";
const FIRST = defaultLitestreamBucket("dev", NAME);
const hour = (count: number) => new Date(Date.UTC(2025, 0, 1, count)).toISOString();
const span = (bucket: string, from?: number, endpoint = "store"): ReplicaSpan => ({
  place: bucket,
  store: { endpoint, bucket },
  from: from === undefined ? undefined : hour(from),
});

describe("facectl restore --database", () => {
  let world: MemoryStacks;
  const resource = () => world.get("controlplanes", "dev", NAME);
  /** The history tells its entries apart by the millisecond. */
  const restore = (time: string) =>
    sleep(2).then(() => restoreDatabase(world.session, { stack: "dev", time, yes: true }));

  function record(replicas?: ReplicaSpan[]) {
    const annotations = { [LEDGER_ANNOTATION]: JSON.stringify({ places: {}, replicas }) };
    world.put({ kind: "Lease", metadata: { name: NAME, namespace: "dev", annotations } });
  }

  /** The next update reaches the cluster and fails there, where `meanwhile` plays the keeper. */
  function failNextUpdate(meanwhile: () => unknown = () => {}) {
    const update = world.update.bind(world);
    world.update = (stack) => {
      world.update = update;
      update(stack);
      meanwhile();
      return { ok: false, events: [] };
    };
  }

  beforeEach(async () => {
    world = new MemoryStacks();
    world.add("dev");
    await runUp(world.session, { stack: "dev" });
    record([span(FIRST)]);
  });
  afterEach(() => world.remove());

  it("reads the replica that was live at the time, and restores into a new bucket each time", async () => {
    record([span(FIRST), span("second", 2), span("third", 4), span(FIRST, 6)]);
    const buckets = new Set([FIRST]);
    const wanted = [
      [1, FIRST],
      [3, "second"],
      [3, "second"],
      [4, "third"],
      [7, FIRST],
    ] as const;
    for (const [count, bucket] of wanted) {
      assert.equal((await restore(hour(count))).outcome, "verified");
      assert.deepEqual(resource().spec.restoreFrom, { bucket, timestamp: hour(count) });
      buckets.add(resource().spec.litestreamBucket);
    }
    assert.equal(buckets.size, wanted.length + 1);
  });

  const refusals: [string, ReplicaSpan[] | undefined, string, RegExp][] = [
    ["a time in the future", [span(FIRST)], "2999-01-01T00:00:00Z", /not a time in the past/],
    ["a ledger with no spans", undefined, hour(1), /no list .* facectl up/],
    ["a time before the spans", [span(FIRST, 2)], hour(1), /not known which replica was live before 2025/],
    ["a time with no store", [{ place: "none" }, span(FIRST, 2)], hour(1), /had no replica/],
    ["a time in another store", [span(FIRST, 0, "other"), span(FIRST, 2)], hour(1), /another store/],
  ];
  for (const [what, spans, time, message] of refusals) {
    it(`refuses ${what}`, async () => {
      record(spans);
      const text = world.read("dev");
      await assert.rejects(restore(time), message);
      assert.equal(world.read("dev"), text);
    });
  }

  it("leaves the file and the cluster as they were when the keeper refuses", async () => {
    const text = world.read("dev");
    const { spec } = resource();
    failNextUpdate();
    assert.equal((await restore(hour(1))).ok, false);
    assert.deepEqual([world.read("dev"), resource().spec], [text, spec]);
    assert.match(world.said.at(-1)!, /has the database that it had/);
  });

  it("does not then go ahead with an earlier run's restore that never started", async () => {
    await restore(hour(1));
    failNextUpdate();
    await restore(hour(2));
    assert.deepEqual([resource().spec.litestreamBucket, resource().spec.restoreFrom], [FIRST, undefined]);
  });

  it("stays on a restored database that FACE may have written to", async () => {
    failNextUpdate(() => record([span(FIRST), span(resource().spec.litestreamBucket, 5)]));
    await restore(hour(1));
    assert.equal(resource().spec.restoreFrom.timestamp, hour(1));
    assert.match(world.said.at(-1)!, /restored all the same/);
  });
});
