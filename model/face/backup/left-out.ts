/** What a restore could not bring back. */

export interface LeftOut {
  count: number;
  /** It holds at most the first `NAMES_LEFT_OUT` names. */
  names: string[];
}

/** The restore's record holds the names, and must fit into the 256 KiB of its Lease's annotations. */
export const NAMES_LEFT_OUT = 200;
const NAME_LENGTH = 250;

export function joinLeftOut(all: readonly LeftOut[]): LeftOut {
  return {
    count: all.reduce((sum, { count }) => sum + count, 0),
    names: all
      .flatMap(({ names }) => names)
      .slice(0, NAMES_LEFT_OUT)
      .map((name) => name.slice(0, NAME_LENGTH)),
  };
}
