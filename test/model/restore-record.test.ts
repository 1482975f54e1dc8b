import { describe, it } from "mocha";
import assert from "node:assert/strict";
import {
  advance,
  holdsWriters,
  RestoreRefusal,
  type RestoreEvent,
  type RestoreRecord,
} from "../../model/face/backup/restore-record.ts";
import { STATE_ANNOTATION, stateOn } from "../../model/face/backup/state.ts";

const EVENTS: RestoreEvent[] = [
  { type: "resume" },
  ...["one", "two"].flatMap((id): RestoreEvent[] => [
    ...["a", "b"].flatMap((backup) =>
      [true, false].map((save) => ({ type: "begin" as const, id, intent: { backup, save, skipDamaged: false } })),
    ),
    { type: "save", id },
    { type: "replace", id },
    { type: "replace", id, saved: `save of ${id}` },
    { type: "replaced", id },
    { type: "finish", id },
  ]),
];

/** Every step that any order of events can take. */
function walk() {
  const steps = new Array<{ from?: RestoreRecord; event: RestoreEvent; to?: RestoreRecord }>();
  const reached = new Map<string, RestoreRecord | undefined>([["", undefined]]);
  for (const from of reached.values()) {
    for (const event of EVENTS) {
      try {
        const to = advance(from, event);
        steps.push({ from, event, to });
        reached.set(JSON.stringify(to) ?? "", to);
      } catch (error) {
        assert.ok(error instanceof RestoreRefusal);
      }
    }
  }
  return steps;
}

describe("the record of a restore, under every order of events", () => {
  const steps = walk();

  it("moves only between these phases", () => {
    const moves = steps.flatMap(({ from, event, to }) =>
      from?.phase === to?.phase ? [] : `${from?.phase ?? "none"} ${event.type} ${to?.phase ?? "none"}`,
    );
    assert.deepEqual([...new Set(moves)].sort(), [
      "none begin stopping",
      "replaced begin stopping",
      "replaced finish none",
      "replacing replaced replaced",
      "saving begin stopping",
      "saving replace replacing",
      "saving resume none",
      "stopping resume none",
      "stopping save saving",
    ]);
  });

  it("lets data be replaced only after a save, unless the user has said not to save", () => {
    for (const { from, to } of steps.filter(({ from, to }) => from?.phase === "saving" && to?.phase === "replacing"))
      assert.ok(to!.saved !== undefined || !from!.save);
  });

  it("keeps the first save, and holds the writers, from then until the data is whole", () => {
    for (const { from, to } of steps.filter(({ from }) => from?.phase === "replacing"))
      assert.ok(to && to.saved === from!.saved && (holdsWriters(to) || to.phase === "replaced"));
  });

  it("takes no step for the Job of another restore", () => {
    for (const { from, event, to } of steps)
      if (event.type !== "begin" && "id" in event && event.id !== from?.id) assert.equal(to, from);
  });

  it("is read from the hold in which format 2 kept a restore that was under way", () => {
    const stored = { hold: { by: "job", restore: { id: "a", saved: "s" } }, lastGood: { id: "a", at: "" } };
    assert.deepEqual(stateOn({ metadata: { annotations: { [STATE_ANNOTATION]: JSON.stringify(stored) } } } as never), {
      lastGood: stored.lastGood,
      restore: { id: "job", backup: "a", saved: "s", phase: "replacing", save: true, skipDamaged: false },
    });
  });
});
