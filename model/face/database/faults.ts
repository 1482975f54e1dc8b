/** Finds settings under which a database would be lost. A rule and the operator both refuse them. */
import { posix } from "node:path";
import type { V1PodSpec } from "@kubernetes/client-node";
import { referencesIn } from "../../pod/env.ts";
import type { Path } from "../../values/problem.ts";
import { PATHS } from "../contract.ts";
import { backendEnvOf } from "./data-location.ts";
import { keeperVariableOf } from "./keeper-env.ts";

export function findDatabaseFault(pod: V1PodSpec): { field: Path; what: string; fix: string } | undefined {
  const env = backendEnvOf(pod);
  const hasReplica = env?.some(({ name }) => name === "MINIO_ENDPOINT");
  const { value = "" } = env?.findLast(({ name }) => name === "SQLITE_PATH") ?? { value: PATHS.database };
  const isInData = posix.normalize(value) === value && value.startsWith(`${PATHS.data}/`) && !value.endsWith("/");
  if (!isInData || referencesIn(value).length > 0) {
    return {
      field: ["env", "SQLITE_PATH"],
      what: `SQLITE_PATH is not a plain path below ${PATHS.data}, which is all that Litestream reads and all that is kept`,
      fix: "Remove it from env.",
    };
  }
  if (!hasReplica && keeperVariableOf(pod, "VOLUME") === "emptyDir") {
    const what = "its database would go with each pod, and without an object store it has no replica";
    return { field: ["ephemeralDatabase"], what, fix: "Remove ephemeralDatabase, or give it a store." };
  }
  if (!hasReplica && keeperVariableOf(pod, "RESTORE_BUCKET")) {
    return { field: ["restoreFrom"], what: "it has no object store to restore from", fix: "Remove restoreFrom." };
  }
  return undefined;
}
