/** What two installations of FACE must not share. */
import type { Unshared, Plan } from "../plan/types.ts";
import { isInCluster, qualifyEndpoint } from "../values/endpoint.ts";
import type { FaceConfig } from "./config.ts";
import { DEFAULT_OBJECT_STORE } from "./contract.ts";
import { bucketsAt, buildOfPod, dataLocationOf } from "./database/data-location.ts";

export function unsharedOf(config: FaceConfig, plan: Plan): Unshared[] {
  const { namespace, objectStore, controlPlane, backup, edge } = config;
  const at = (server: string, name: (where: string) => string): Pick<Unshared, "name" | "scope"> => ({
    name: name(qualifyEndpoint(server, namespace)),
    scope: isInCluster(server) ? "cluster" : "everywhere",
  });
  const stores = plan.pods.toReversed().flatMap(({ pod, origin: { source = [] } }) => {
    const location = dataLocationOf(pod);
    // An endpoint that comes from a Secret is not known here, and is skipped.
    const endpoints = location.objectStoreEndpoint.split(",").filter((endpoint) => /^[^{}"]+$/.test(endpoint));
    return endpoints.flatMap((endpoint) => {
      const path = pathOf(endpoint) ?? [...source, "env"];
      const buckets = bucketsAt(location).map((bucket) => ({
        ...at(endpoint, (where) => `the bucket ${bucket} of ${where}`),
        path: objectStore.buckets ? ["objectStore", "buckets"] : path,
        fix: "Give each its own face:objectStore.buckets, or a store of its own.",
      }));
      if (buildOfPod(pod).namesBuckets) return buckets;
      // Its bucket of accounts and sessions has a fixed name, so two such installations on one store would share it.
      const store = {
        ...at(endpoint, (where) => `the object store ${where}`),
        path,
        fix: "Give each a store of its own: they would share buckets, and with them accounts and sessions.",
      };
      return [store, ...buckets.map((bucket) => ({ ...bucket, isImplied: true }))];
    });
  });
  function pathOf(endpoint: string): string[] | undefined {
    if (endpoint === objectStore.endpoint) return ["objectStore", "endpoint"];
    const isOwn = endpoint === (controlPlane.objectStoreEndpoint ?? DEFAULT_OBJECT_STORE);
    return isOwn ? ["controlPlane", "objectStoreEndpoint"] : undefined;
  }
  const backups = backup && {
    ...at(
      backup.url.replace(/\/$/, ""),
      (where) => `the backups in ${where}/${backup.bucket}/${backup.prefix ?? namespace}`,
    ),
    path: ["backup", "bucket"],
    fix: "Give each a prefix of its own: a restore could take the other's backup.",
  };
  const host = edge && {
    name: `the host ${edge.host}`,
    scope: "everywhere" as const,
    path: ["edge", "host"],
    fix: "Give each a host of its own: one's users would reach the other.",
  };
  return [...stores, backups, host].filter((resource) => resource !== undefined);
}
