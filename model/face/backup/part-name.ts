/** A backup consists of parts. Each is named `<kind>/<bucket or workload>`, in the manifest and in the vault. */

const PART_KINDS = ["bucket", "database", "volume"] as const;
export type PartKind = (typeof PART_KINDS)[number];

export const PART_NAME = new RegExp(`^(${PART_KINDS.join("|")})/([a-z0-9][-_.a-z0-9]*)$`);

/** `subject` is the name of the bucket, or of the workload that has the database or the volume. */
export function partName(kind: PartKind, subject: string): string {
  return `${kind}/${subject}`;
}

export function parsePartName(name: string): { kind?: PartKind; subject: string } {
  const [, kind, subject = ""] = PART_NAME.exec(name) ?? [];
  return { kind: kind as PartKind | undefined, subject };
}
