/** The gate `signed`, in the program, so that a plain `pulumi up` passes it too. */
import { verifySignatures } from "../../lib/registry.ts";
import { SIGNED_GATE } from "../../model/config/signatures.ts";
import { INHERITED_VARIABLE } from "../../model/plan/judge.ts";
import { readRecord } from "../../model/plan/record.ts";
import { parseImage } from "../../model/pod/image.ts";
import { JOURNAL_ANNOTATION, readJournal } from "../../model/stack/journal.ts";
import { signedImagesOf, type StackConfig } from "../../model/stack/stack.ts";
import type { Observed } from "./observe.ts";

/** Gives the reasons to refuse the images that are new to the stack. */
export async function findUnsigned(config: StackConfig, found: Observed | undefined): Promise<string[]> {
  const record = found?.record;
  // A rollback may also return to a release from before the stack asked for signatures.
  const isRollback = process.env[INHERITED_VARIABLE] !== undefined;
  const journal = isRollback ? readJournal(record?.metadata.annotations?.[JOURNAL_ANNOTATION]) : [];
  const released = journal.flatMap(({ outcome, release }) => (outcome === "verified" ? Object.values(release) : []));
  const accepted = new Set([
    ...((record && readRecord(record)?.acceptedDigests) ?? []),
    ...released.flatMap((image) => parseImage(image).digest ?? []),
  ]);
  const unchecked = signedImagesOf(config).filter(({ image }) => !accepted.has(parseImage(image).digest ?? ""));
  return (await verifySignatures(unchecked)).map((fault) => `${SIGNED_GATE} ${fault}`);
}
