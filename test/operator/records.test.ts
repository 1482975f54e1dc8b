import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { Records } from "../../operator/frontier/records.ts";

const OWN = "prod-frontier-5d4b9c7f6-aaaaa";
const OTHER = "prod-frontier-5d4b9c7f6-bbbbb";
const record = (pod: string) => `frontlas:frontiers:frontier-${pod}`;
const alive = (pod: string) => `frontlas:alive:frontiers:frontier-${pod}`;
const pod = (name: string, phase = "Running") => ({
  metadata: { name },
  status: { phase, conditions: [{ type: "Ready", status: "True" }] },
});

/** Gives a look at a stand-in for Redis, some seconds after the start. */
function watching(keys: Set<string>) {
  const records = new Records("prod-frontier");
  const store = {
    scanStream: ({ match }) => Readable.from([[...keys].filter((key) => key.startsWith(match.slice(0, -1)))]),
    exists: async (key: string) => Number(keys.has(key)),
    del: async (key: string) => Number(keys.delete(key)),
  };
  return (seconds: number, ...pods: object[]) => records.prune(store as never, pods as never, seconds * 1000);
}

describe("the records of Frontier's gateways", () => {
  it("go at once with a pod that was seen, also one that was evicted and is still listed", async () => {
    const keys = new Set([record(OWN), alive(OWN)]);
    const look = watching(keys);
    await look(0, pod(OWN));
    assert.ok(keys.has(record(OWN)));
    await look(1, pod(OWN, "Failed"));
    assert.ok(!keys.has(record(OWN)));
  });

  it("go for a pod that was never seen only after two minutes in which it was not alive", async () => {
    const keys = new Set([record(OTHER)]);
    const look = watching(keys);
    await look(0);
    keys.add(alive(OTHER));
    await look(130);
    keys.delete(alive(OTHER));
    for (const seconds of [140, 259]) await look(seconds);
    assert.ok(keys.has(record(OTHER)));
    await look(260);
    assert.deepEqual([...keys], []);
  });

  it("show a lapse only once it has lasted, so that a gateway has time to register again", async () => {
    const keys = new Set<string>();
    const look = watching(keys);
    assert.deepEqual([await look(0, pod(OWN)), await look(19, pod(OWN)), await look(20, pod(OWN))], [[], [], [OWN]]);
    keys.add(alive(OWN));
    assert.deepEqual(await look(21, pod(OWN)), []);
  });
});
