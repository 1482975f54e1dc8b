/** Rules that keep data and keys from being lost. */
import { qualifyEndpoint } from "../../endpoint.ts";
import { idOf } from "../../manifest.ts";
import { namespaceOf } from "../../plan.ts";
import { valueAt } from "../../problem.ts";
import { ALWAYS, IN_PROD, known, OUTSIDE_DEV, type Rule } from "../../rule.ts";
import { SECRETS } from "../contract.ts";
import { backendsOf, type Backend } from "./backends.ts";

const HOSTNAME_LABEL = "kubernetes.io/hostname";

/** Names a Litestream replica across namespaces: a bare Service name means another store in each. */
function replicaOf({ value, namespace }: Backend): string | undefined {
  const [endpoint, bucket] = [value("MINIO_ENDPOINT"), value("MINIO_BUCKET")];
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
      if (!pod.volumes?.some(({ hostPath }) => hostPath) || (pod.nodeName ?? pod.nodeSelector?.[HOSTNAME_LABEL]))
        continue;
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
    const namespaces = new Set(backendsOf(plan).map(({ object }) => namespaceOf(object)));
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

export const DATA_RULES = [oneWriter, hostPathPinned, keyProtected];
