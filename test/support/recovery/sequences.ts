/** What the recovery drill draws. */
import * as fc from "fast-check";

/** The names of the objects and the files that FACE writes. */
export const SLOTS = ["a", "b", "c/d"];

export const FAULTS = ["kill command", "kill Job", "kill helper", "store down", "vault down", "upload lost"] as const;

export interface Fault {
  kind: (typeof FAULTS)[number] | "command killed during Job";
  /** How far into the work it comes, from 0 to 1. */
  at: number;
}

/** What goes wrong between two commands. */
export type Mishap =
  | "replica lags"
  | "replica emptied"
  | "wrong key"
  | "ledger deleted"
  | "release crashes"
  | "suspended"
  | "cluster lost"
  | "upload rots";

export type Step = {
  /** Whether a Job whose command was killed has ended by now. */
  isLate: boolean;
  fault?: Fault;
} & (
  | { do: "write"; slot: string; how: "put" | "retag" | "delete" }
  | { do: "back up" | "release" | "roll back" | "resume" }
  /** `which` is an index into the backups, the last save, or none for the command's own choice. */
  | { do: "restore"; which?: number | "saved"; save: boolean; skipDamaged: boolean }
  | { do: "lose upload"; which: number }
  | { do: "mishap"; mishap: Mishap; which: number }
);

const sometimes = <T>(times: number, rare: fc.Arbitrary<T>, usual: T) =>
  fc.oneof({ weight: 1, arbitrary: rare }, { weight: times - 1, arbitrary: fc.constant(usual) });

/** Each sequence has up to `length` steps. fast-check favours the ends of a range, unless it is told not to. */
export async function drawSequences(
  count: number,
  seed: number,
  length: number,
  mishaps: readonly Mishap[],
  faults: readonly Fault["kind"][] = FAULTS,
): Promise<Step[][]> {
  const at = fc.nat(999).map((thousandths) => thousandths / 1000);
  const kind = fc.constantFrom(...faults, "command killed during Job", "command killed during Job", "kill Job");
  const fault = sometimes(2, fc.record({ kind, at }), undefined);
  const step = (weight: number, fields: object) => ({
    weight,
    arbitrary: fc.record({ isLate: fc.boolean(), ...fields }),
  });
  const named = (name: string) => ({ do: fc.constant(name) });
  const any = fc.oneof(
    step(6, {
      ...named("write"),
      slot: fc.constantFrom(...SLOTS),
      how: fc.constantFrom("put", "put", "retag", "delete"),
    }),
    step(3, { ...named("back up"), fault }),
    step(2, { ...named("release"), fault }),
    step(6, {
      ...named("restore"),
      fault: fc.oneof(fault, fc.record({ kind, at })),
      which: sometimes(2, fc.oneof(fc.nat(9), fc.constant("saved")), undefined),
      save: sometimes(10, fc.constant(false), true),
      skipDamaged: sometimes(3, fc.constant(true), false),
    }),
    step(2, { ...named("roll back"), fault }),
    step(3, {
      ...named("resume"),
      fault: sometimes(4, fc.record({ kind: fc.constant("kill command"), at }), undefined),
    }),
    step(2, { ...named("lose upload"), which: fc.nat(99) }),
    step(3, { ...named("mishap"), mishap: fc.constantFrom(...mishaps), which: fc.nat(99) }),
  );
  const sequence = fc.array(any, { minLength: Math.ceil(length / 2), maxLength: length });
  return JSON.parse(JSON.stringify(await fc.sample(sequence, { seed, numRuns: count, unbiased: true })));
}
