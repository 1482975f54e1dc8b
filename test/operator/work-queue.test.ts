import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { setImmediate as settle } from "node:timers/promises";
import * as fc from "fast-check";
import { againAfter, done, retry, WorkQueue, type Outcome } from "../../operator/runtime/work-queue.ts";
import { SEEDED } from "../support/plans.ts";

/** A queue whose turns and timers the test ends by hand. */
function rig(workers: number) {
  const turns: { key: string; end: (outcome: Outcome | Error) => void }[] = [];
  const timers = new Set<{ run: () => void; afterMs: number }>();
  const started: string[] = [];
  const queue = new WorkQueue({
    workers,
    clock: {
      now: () => 0,
      schedule: (run, afterMs) => ((timer) => (timers.add(timer), () => void timers.delete(timer)))({ run, afterMs }),
    },
    handle: (key) =>
      new Promise((resolve, reject) => {
        started.push(key);
        turns.push({ key, end: (outcome) => (outcome instanceof Error ? reject(outcome) : resolve(outcome)) });
      }),
  });
  queue.start();
  const add = (key: string) => (queue.add(key), settle());
  const finish = (index: number, outcome: Outcome | Error) => (turns.splice(index, 1)[0]?.end(outcome), settle());
  const fire = () => ([...timers].forEach((timer) => (timers.delete(timer), timer.run())), settle());
  return { queue, turns, started, add, finish, fire, delays: () => [...timers].map(({ afterMs }) => afterMs) };
}

describe("the work queue", () => {
  it("never runs a key twice at once, overfills its workers, idles, or loses a key", async () => {
    const step = fc.oneof(
      fc.record({ add: fc.constantFrom(..."abcde") }),
      fc.record({ finish: fc.nat(3), outcome: fc.constantFrom(done(), retry(), new Error("failed")) }),
      fc.constant({ fire: true }),
    );
    await fc.assert(
      fc.asyncProperty(
        fc.integer({ min: 1, max: 3 }),
        fc.array(step, { maxLength: 40, size: "max" }),
        async (workers, steps) => {
          const { turns, started, add, finish, fire } = rig(workers);
          // By key, how many turns had started when it last became due.
          const due = new Map<string, number>();
          const added = new Set<string>();
          for (const step of steps) {
            if ("add" in step) {
              due.set(step.add, started.length);
              added.add(step.add);
              await add(step.add);
            } else if ("fire" in step) await fire();
            else {
              if (turns[step.finish] && step.outcome !== undefined && (step.outcome as Outcome).kind !== "done")
                due.set(turns[step.finish]!.key, started.length);
              await finish(step.finish, step.outcome);
            }
            const running = turns.map(({ key }) => key);
            assert.ok(running.length <= workers && new Set(running).size === running.length);
            for (const key of added) if (started.includes(key, due.get(key))) added.delete(key);
            if (running.length < workers)
              assert.deepEqual(
                [...added].filter((key) => !running.includes(key)),
                [],
              );
          }
          await fire();
          while (turns.length > 0) await finish(0, done());
          for (const [key, from] of due) assert.ok(started.includes(key, from), `${key} was lost`);
        },
      ),
      SEEDED,
    );
  });

  it("merges a key that is added many times", async () => {
    const { started, add, finish } = rig(1);
    for (const key of "abbbaab") await add(key);
    for (let turn = 0; turn < 5; turn++) await finish(0, done());
    assert.equal(started.join(""), "aba");
  });

  it("backs off each key on its own, up to a limit, and forgets after a success", async () => {
    const { add, finish, fire, delays } = rig(2);
    const seen: number[] = [];
    await add("bad");
    for (let turn = 0; turn < 13; turn++) {
      await finish(0, new Error("failed"));
      seen.push(...delays());
      await fire();
    }
    assert.deepEqual([...seen.slice(0, 3), ...seen.slice(-2)], [20, 40, 80, 30_000, 30_000]);
    await add("other");
    await finish(1, retry(1000));
    await finish(0, againAfter(5));
    assert.deepEqual(delays(), [1000, 5]);
    await fire();
    await finish(1, retry());
    assert.deepEqual(delays(), [20]);
  });

  it("drains: it waits for the turn under way and starts no other", async () => {
    const { queue, started, add, finish } = rig(1);
    await add("a");
    await add("b");
    let isDrained = false;
    void queue.drain().then(() => (isDrained = true));
    await settle();
    assert.equal(isDrained, false);
    await finish(0, done());
    assert.deepEqual([isDrained, started], [true, ["a"]]);
  });
});
