/** Rules that keep data and keys from being lost. */
import { idOf } from "../../kube/manifest.ts";
import { resourcesOf } from "../../plan/plan.ts";
import { ALWAYS, IN_PROD, known, OUTSIDE_DEV } from "../../plan/rule.ts";
import type { Rule } from "../../plan/types.ts";
import { qualifyEndpoint } from "../../values/endpoint.ts";
import { valueAt } from "../../values/problem.ts";
import { SECRETS } from "../contract.ts";
import { buildOfPod, isOnHostPaths } from "../database/data-location.ts";
import { findDatabaseFault } from "../database/faults.ts";
import { keeperVariableOf } from "../database/keeper-env.ts";
import { CONTROL_PLANE, ESCROW_ANNOTATION } from "../kinds.ts";
import { backendsOf, type Backend } from "./backends.ts";
import { BACKUP_RULES } from "./backups.ts";

const HOSTNAME_LABEL = "kubernetes.io/hostname";

/** Names a Litestream replica across namespaces: a bare Service name means another store in each. */
function replicaOf({ value, namespace }: Backend): string | undefined {
  const endpoint = value("MINIO_ENDPOINT");
  const bucket = value("MINIO_BUCKET");
  return endpoint && bucket ? `${qualifyEndpoint(endpoint, namespace)}/${bucket}` : undefined;
}

const oneWriter: Rule = {
  id: "one-writer",
  summary: "Each database and its replica have one writer.",
  levels: ALWAYS,
  *check(plan) {
    const writers = new Map<string, Backend>();
    for (const backend of backendsOf(plan)) {
      const { origin, object } = backend;
      const replicas = known(valueAt(object, ["spec", "replicas"]), `replicas of ${idOf(origin.object)}`);
      if (typeof replicas === "number" && replicas > 1) {
        const what = `its ${replicas} replicas would share one raft id and overwrite one Litestream replica`;
        yield { origin, field: ["replicas"], what, fix: "Set replicas to 1." };
      }
      const replica = replicaOf(backend);
      if (replica === undefined) continue;
      const other = writers.get(replica);
      writers.set(replica, other ?? backend);
      if (!other) continue;
      const what = `it shares a Litestream bucket with ${idOf(other.origin.object)}, which makes both unrestorable`;
      yield {
        origin,
        field: ["litestreamBucket"],
        what,
        fix: "Give each its own litestreamBucket, or leave it unset.",
      };
    }
  },
};

const hostPathPinned: Rule = {
  id: "host-path-pinned",
  summary: "A backend that keeps state on host paths is pinned to one node.",
  levels: IN_PROD,
  *check(plan) {
    for (const { origin, pod } of backendsOf(plan)) {
      if (!isOnHostPaths(pod) || (pod.nodeName ?? pod.nodeSelector?.[HOSTNAME_LABEL])) continue;
      const what = "it keeps state on host paths, and would find them empty on another node";
      yield { origin, field: ["nodeSelector"], what, fix: `Set storage, or put ${HOSTNAME_LABEL} in nodeSelector.` };
    }
  },
};

const keyProtected: Rule = {
  id: "key-protected",
  summary: "Pulumi cannot delete the envelope key's Secret or its namespace.",
  levels: OUTSIDE_DEV,
  *check(plan) {
    const namespaces = new Set(backendsOf(plan).map(({ namespace }) => namespace));
    for (const origin of plan.declared) {
      const { kind, metadata } = origin.object;
      const holdsKey =
        (kind === "Secret" && metadata.name === SECRETS.envelope.name) ||
        (kind === "Namespace" && namespaces.has(metadata.name));
      if (!holdsKey || origin.protect) continue;
      const what = "deleting it loses the envelope key, and with it all data, but it is not protected";
      yield { origin, what, fix: "Give the resource the option protect: true." };
    }
  },
};

const keyEscrowed: Rule = {
  id: "key-escrowed",
  summary: "A copy of the current envelope key is recorded as kept elsewhere.",
  levels: { dev: "off", staging: "off", prod: "advisory" },
  *check(plan) {
    for (const { origin, metadata } of resourcesOf(plan, CONTROL_PLANE)) {
      if (metadata.annotations?.[ESCROW_ANNOTATION]) continue;
      const what = "no copy of its current envelope key is recorded, and losing the key loses all data";
      yield { origin, what, fix: "Once it is deployed, run facectl key export and set face:envelopeKey.escrowed." };
    }
  },
};

const restoreHasEffect: Rule = {
  id: "restore-has-effect",
  summary: "restoreFrom names another bucket than the workload's own.",
  levels: ALWAYS,
  *check(plan) {
    for (const { origin, pod, value } of backendsOf(plan)) {
      const source = keeperVariableOf(pod, "RESTORE_BUCKET");
      if (source === undefined || source !== value("MINIO_BUCKET")) continue;
      const what = "it would restore from its own bucket, which always gives the newest state";
      yield { origin, field: ["restoreFrom"], what, fix: "Set litestreamBucket to a new name, and acknowledge that." };
    }
  },
};

const databaseKept: Rule = {
  id: "database-kept",
  summary: "Each database is where Litestream reads it, and has a copy that outlives its pod.",
  levels: ALWAYS,
  acceptsNoException: true,
  *check(plan) {
    for (const { origin, pod } of backendsOf(plan)) {
      const fault = findDatabaseFault(pod);
      if (fault) yield { origin, ...fault };
    }
  },
};

const storeSet: Rule = {
  id: "store-set",
  summary: "Each control plane has an object store.",
  levels: OUTSIDE_DEV,
  *check(plan) {
    for (const { origin, isRunner, variable, pod } of backendsOf(plan)) {
      if (isRunner || variable(buildOfPod(pod).hasDatabase ? "MINIO_ENDPOINT" : "OBJECTSTORE_ENDPOINT")) continue;
      yield {
        origin,
        field: ["objectStoreEndpoint"],
        inheritedFrom: ["objectStore", "endpoint"],
        what: "it has no object store, so its volume is the only copy of its data",
        fix: "Set face:objectStore.endpoint.",
      };
    }
  },
};

export const DATA_RULES = [
  oneWriter,
  databaseKept,
  storeSet,
  hostPathPinned,
  keyProtected,
  keyEscrowed,
  ...BACKUP_RULES,
  restoreHasEffect,
];
