/** Adds to the model's parts what only Pulumi needs: how long to wait, and the hashes that tell it when to. */
import { bundleOwnProgram } from "../../lib/programs.ts";
import type { FaceConfig } from "../../model/face/config.ts";
import { NAMES, runnerName } from "../../model/face/contract.ts";
import { buildClientInstance, buildControlPlane, namespaceFactsOf } from "../../model/face/declare.ts";
import type { Parts } from "../../model/face/parts.ts";
import type { Manifest } from "../../model/kube/manifest.ts";
import type { Revisions } from "../core/revisions.ts";
import type { FaceControlPlaneArgs } from "./control-plane.ts";
import type { FaceMonitoringArgs } from "./monitoring.ts";
import type { FaceObjectStoreArgs } from "./object-store.ts";
import type { FaceOperatorArgs } from "./operator.ts";
import type { OperatedArgs, SecretsHashArgs, WaitingArgs } from "./part-args.ts";
import type { FaceRunnersArgs } from "./runners.ts";
import type { FaceSleeveArgs } from "./sleeve.ts";

export interface ArgsByPart {
  store?: FaceObjectStoreArgs;
  operator?: FaceOperatorArgs;
  client?: Manifest;
  controlPlane: FaceControlPlaneArgs;
  runners: FaceRunnersArgs;
  sleeve: FaceSleeveArgs;
  monitoring?: FaceMonitoringArgs;
}

export function workloadArgsOf(config: FaceConfig, parts: Parts, revisions: Revisions): ArgsByPart {
  const { namespace, readyTimeoutSeconds: timeoutSeconds } = config;
  const { controlPlane, staticRunner, sleeve } = parts;
  const applied = (workload: string): WaitingArgs & SecretsHashArgs => ({
    timeoutSeconds,
    secretsHash: revisions.ofSecrets(workload),
  });
  const operated = (workload: string, { image }: { image: string }): OperatedArgs => ({
    image,
    timeoutSeconds,
    revision: parts.operator && revisions.ofPod(workload),
  });
  const instances = Object.entries(parts.runners).map(
    ([name, spec]) => [name, { spec, ...operated(runnerName(name), spec) }] as const,
  );
  return {
    store: parts.objectStore && { ...parts.objectStore, ...applied(NAMES.objectStore) },
    operator: parts.operator && { ...parts.operator, timeoutSeconds },
    client: parts.clientInstance && buildClientInstance(namespace, parts.clientInstance),
    controlPlane: { ...controlPlane, namespace, ...operated(controlPlane.name, controlPlane.spec) },
    runners: {
      namespace,
      instances: Object.fromEntries(instances),
      staticRunner: staticRunner && {
        spec: staticRunner,
        image: staticRunner.image,
        controlPlane: buildControlPlane({ ...controlPlane, namespace }),
        namespaceFacts: namespaceFactsOf(config, parts, bundleOwnProgram),
        ...applied(NAMES.staticRunner),
      },
    },
    sleeve: { ...sleeve, timeoutSeconds, ...(sleeve.ambassador && applied(NAMES.sleeve)) },
    monitoring: config.monitoring && { ...config.monitoring, namespace },
  };
}
