/** One row of the table that `npm run bench` prints: our work, and the baseline that it is measured beside. */

export interface Sample {
  value: number;
  /** The most resident memory that the measured process had. */
  peakBytes?: number;
}

export interface Contest {
  ours: () => Promise<Sample>;
  /** Without one, the goal bounds the value itself. */
  baseline?: () => Promise<Sample>;
  /** Ends what was started for the contest. */
  close?: () => Promise<void> | void;
}

export interface Row {
  /** Chooses it on the command line. */
  id: string;
  work: string;
  unit: "ms" | "calls/s" | "writes" | "errors";
  /** The bound on the ratio of the medians, ours to the baseline's, on their difference, or on ours alone. */
  goal?: { atMost: number } | { atLeast: number } | { addsAtMost: number } | { underMs: number };
  /** A bound on our peak memory: in bytes, or as a multiple of the baseline's. */
  memoryGoal?: { underBytes: number } | { atMost: number };
  /** How often each side runs. The two alternate. */
  rounds: number;
  open: () => Promise<Contest>;
}
