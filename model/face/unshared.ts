/** What two installations of FACE must not share. */
import type { Unshared, Plan } from "../plan/types.ts";
import { isInCluster, qualifyEndpoint } from "../values/endpoint.ts";
import type { FaceConfig } from "./config.ts";
import { DEFAULT_OBJECT_STORE } from "./contract.ts";
import { backendEnvOf, replicaLocationOf } from "./database/data-location.ts";

export function unsharedOf(config: FaceConfig, plan: Plan): Unshared[] {
  const { namespace, objectStore, controlPlane, backup, edge } = config;
  const at = (server: string, name: (where: string) => string): Pick<Unshared, "name" | "scope"> => ({
    name: name(qualifyEndpoint(server, namespace)),
    scope: isInCluster(server) ? "cluster" : "everywhere",
  });
  // FACE's bucket of accounts and sessions has a fixed name, so two installations on one store would share it.
  const stores = plan.pods.toReversed().flatMap(({ pod, origin: { source = [] } }) =>
    replicaLocationOf(backendEnvOf(pod) ?? [])
      .objectStoreEndpoint.split(",")
      // An endpoint that comes from a Secret is not known here, and is skipped.
      .filter((endpoint) => /^[^{}"]+$/.test(endpoint))
      .map((endpoint) => ({
        ...at(endpoint, (where) => `the object store ${where}`),
        path: pathOf(endpoint) ?? [...source, "env"],
        fix: "Give each a store of its own: they would share buckets, and with them accounts and sessions.",
      })),
  );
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
