/**
 * The ledger: what is known of a workload's database, on a Lease of the workload's name. It ends with the installation,
 * and outlives the pod, the volume and the custom resource. The keeper in the pod writes it; the operator and `facectl`
 * read it. If an older keeper could not follow a change here, raise `KEEPER_PROTOCOL`.
 */
import type { Manifest } from "../../kube/manifest.ts";
import type { Cause } from "../../kube/status.ts";
import { digestOf } from "../../values/digest.ts";
import type { BuildName } from "../build.ts";

export const LEASES = { apiVersion: "coordination.k8s.io/v1", plural: "leases" };

/** The keeper's annotation, a `Ledger` as JSON. */
export const LEDGER_ANNOTATION = "runink.org/database";

/** The operator notes here the place in which it has seen a control plane run, with or without a keeper. */
export const SERVED_ANNOTATION = "runink.org/served-from";

/** While the operator has this at "true", the envelope key's Secret lacks a key of the data, and no pod may start FACE. */
export const WRONG_KEY_ANNOTATION = "runink.org/wrong-key";

export const KEEPER_PORT = 8445;

export const FILES_ON_OTHER_NODE = "FilesOnOtherNode";

/** This many spans fit well inside the 256 KiB that an object's annotations may hold. */
const MOST_SPANS = 100;

/** A volume of the pod, which the keeper shares with Litestream. */
export const KEEPER_FILES = {
  directory: "/keeper",
  litestream: "/keeper/litestream",
  certificates: "/keeper/ca-certificates.crt",
  imageConfig: "/keeper/image.yml",
  /** This path is relative to `directory`. */
  config: "litestream.yml",
} as const;

export type DatabaseVolume = "claim" | "hostPath" | "emptyDir";

/** One database with its replica. A new store or bucket is a new place, and the old one is remembered. */
export interface Place {
  /** The id of the database file that holds the newest state. Every other copy is stale. */
  file: string;
  /** The uid of the last pod that was given the file. */
  run: string;
  node: string;
  volume: DatabaseVolume;
  hasData: boolean;
  /** Litestream's last transaction, as of the last check. */
  txid: number;
  /** The pod has stopped, and the replica was seen to have all that it wrote. */
  closed: boolean;
  /** Why the replica is not a whole and current copy, while it is not. */
  lag?: Cause;
  /** The `restoreFrom` that has been carried out here. */
  restore?: string;
  /** Says what the pod's start is known to have lost, or which point in time it restored. */
  notice?: Cause;
  /** FACE's build, unless that is the default. */
  build?: BuildName;
  /** The image of the earlier build, from the first boot that may import its database until the final pod starts. */
  importsFrom?: string;
}

/** A time in which FACE ran on one place. It ends where the next begins. */
export interface ReplicaSpan {
  place: string;
  /** It is undefined without an object store. */
  store?: { endpoint: string; bucket: string };
  /** When the span began. It is undefined if the workload is not known to have had another place before. */
  from?: string;
}

export interface Ledger {
  places: Record<string, Place | undefined>;
  /** The place of the last pod that started. */
  current?: string;
  /** The spans, oldest first. Whoever rewrites the ledger must keep them, or earlier times cannot be restored. */
  replicas?: ReplicaSpan[];
  /** Why the keeper of the pod `run` does not let FACE start. */
  hold?: Cause & { run: string };
}

/** Formats a time with microseconds, which is the only form that a Lease accepts. */
export function leaseTimeOf(time: Date): string {
  return time.toISOString().replace("Z", "000Z");
}

export function ledgerOn(lease: Manifest | undefined): Ledger {
  const text = lease?.metadata.annotations?.[LEDGER_ANNOTATION];
  return text ? (JSON.parse(text) as Ledger) : { places: {} };
}

export function currentPlaceOn(lease: Manifest | undefined): Place | undefined {
  const { places, current = "" } = ledgerOn(lease);
  return places[current];
}

/** The ledger's spans once FACE starts on `place`, at `now`. */
export function spansAfterStart(
  { places, replicas = [] }: Ledger,
  { place, store }: Omit<ReplicaSpan, "from">,
  now: Date,
): ReplicaSpan[] {
  if (replicas.at(-1)?.place === place) return replicas;
  // A ledger that has other places and no spans does not say when each was live.
  const isFirst = replicas.length === 0 && Object.keys(places).every((known) => known === place);
  const span = {
    place,
    store: store && { endpoint: store.endpoint, bucket: store.bucket },
    from: isFirst ? undefined : now.toISOString(),
  };
  return [...replicas, span].slice(-MOST_SPANS);
}

/** The value that acknowledges one loss. It changes at the next pod's start, so it covers no later loss. */
export function lossTokenOf(placeId: string, place: Place | undefined): string {
  return `rows-${digestOf([placeId, place?.run ?? ""], 10)}`;
}

export function describeGivingUp(token: string): string {
  return `To give those rows up, set acknowledge.lostRows to ${token}`;
}

export function describeLeavingFiles(token: string): string {
  return `If that node is gone, restore a backup. To go on without what is there, set acknowledge.lostRows to ${token}`;
}

export function restoreIdOf({ bucket, timestamp }: { bucket: string; timestamp?: string }): string {
  return `${bucket} at ${timestamp ?? "its newest state"}`;
}

export function describeSkippedRestore(wanted: string, bucket: string): string {
  return (
    `Bucket ${bucket} has a database already, so the restore from ${wanted} would not happen. ` +
    "Set litestreamBucket to a name that is not in use and acknowledge that, or take restoreFrom back."
  );
}
