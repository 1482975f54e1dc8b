/** Tells an installation's backups from those of any other that shares its folder. */
import type { Manifest } from "../../kube/manifest.ts";
import { LEDGERS_OWNER } from "../database/keeper.ts";
import { bindingOn } from "../database/binding.ts";
import type { Backup } from "./manifest.ts";

export interface Installation {
  /** The uid of the Lease that owns the ledgers. A new namespace has a new one, and so has a stack after a destroy. */
  id: string;
  /** The fingerprints of the keys that its data is sealed with. */
  keys: string[];
}

/** `leases` must be all the Leases of the namespace. */
export function installationOf(leases: readonly (Manifest & { metadata: { uid: string } })[]): Installation {
  const owner = leases.find(({ metadata }) => metadata.name === LEDGERS_OWNER);
  if (!owner) throw new Error(`Lease ${LEDGERS_OWNER} is gone. Put it back with facectl up --refresh.`);
  return { id: owner.metadata.uid, keys: [...new Set(leases.flatMap((lease) => bindingOn(lease)?.keys ?? []))] };
}

/** A backup that names no installation belongs to the one that has one of its keys. */
export function belongsTo({ installation, manifest }: Backup, { id, keys }: Installation): boolean {
  return installation === undefined ? (manifest?.keys.some((key) => keys.includes(key)) ?? false) : installation === id;
}
