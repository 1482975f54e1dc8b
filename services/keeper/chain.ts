/** Works out, from the names of a replica's files, what Litestream could restore from them. */

/** One of Litestream's files: the transactions `min` to `max`. Level 0 has one each, and level 9 has the snapshots. */
export interface LtxFile {
  level: number;
  min: number;
  max: number;
}

export const SNAPSHOT_LEVEL = 9;

export interface Chain {
  /** The last transaction that a restore can reach; 0 if it finds nothing to start from. */
  reach: number;
  /** The last transaction that any file has. If it is above `reach`, the files have a gap. */
  newest: number;
}

export function nameOf({ min, max }: LtxFile): string {
  return `${[min, max].map((txid) => txid.toString(16).padStart(16, "0")).join("-")}.ltx`;
}

export function parseName(level: number, name: string): LtxFile[] {
  const [, min, max] = /^([0-9a-f]{16})-([0-9a-f]{16})\.ltx$/.exec(name) ?? [];
  return min && max ? [{ level, min: parseInt(min, 16), max: parseInt(max, 16) }] : [];
}

export function newestOf(files: readonly LtxFile[]): number {
  return files.reduce((newest, { max }) => Math.max(newest, max), 0);
}

export function chainOf(files: readonly LtxFile[]): Chain {
  const inOrder = files.toSorted((a, b) => a.min - b.min);
  const reach = inOrder.reduce((last, { min, max }) => (min <= last + 1 ? Math.max(last, max) : last), 0);
  return { reach, newest: newestOf(files) };
}

export function isWhole({ reach, newest }: Chain): boolean {
  return newest > 0 && reach === newest;
}
