/** The trial: a short pod that pulls a successor's images and asks its keeper whether it would start. It runs no FACE. */
import type { V1Container } from "@kubernetes/client-node";
import { compact } from "../../kube/manifest.ts";
import { APP_LABEL, INSTANCE_LABEL, type Deployment } from "../../kube/objects.ts";
import { containersOf } from "../../pod/inspect.ts";
import { NAMES, PATHS } from "../contract.ts";
import { COPY_STEP } from "./keeper.ts";

/** This label names a trial's workload. A trial has neither of the labels that a Service selects by. */
export const TRIAL_LABEL = "runink.org/trial-of";

/** Without `nodeName`, the scheduler chooses a node as it would for the successor. */
export function buildTrial(
  { metadata: { name }, spec: { template } }: Deployment,
  nodeName: string | undefined,
  owner: object,
): object {
  const { volumes = [], affinity, priorityClassName, ...pod } = template.spec;
  const { [APP_LABEL]: app, [INSTANCE_LABEL]: instance, ...labels } = template.metadata.labels ?? {};
  const named = (wanted: string): V1Container[] =>
    containersOf(template.spec).filter((container) => container.name === wanted);
  const steps = named(COPY_STEP);
  const keepers = named(NAMES.keeper).map(
    ({ restartPolicy, startupProbe, command = [], volumeMounts = [], ...keeper }) => ({
      ...keeper,
      command: [...command, "rehearse"],
      volumeMounts: volumeMounts.filter(({ mountPath }) => mountPath !== PATHS.data),
    }),
  );
  const tried = [...steps, ...keepers];
  // These containers only pull their images. One fails if its image has no shell, but only after the pull.
  const pulls = [...named(NAMES.backend), ...named(NAMES.ambassador)]
    .filter(({ image }) => !tried.some((container) => container.image === image))
    .map(({ name, image, imagePullPolicy, securityContext }) => ({
      name,
      image,
      imagePullPolicy,
      securityContext,
      command: ["sh", "-c", "exit"],
      resources: keepers[0]?.resources,
    }));
  const mounted = new Set(tried.flatMap(({ volumeMounts = [] }) => volumeMounts.map((mount) => mount.name)));
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: compact({
      generateName: `trial-${name}-`,
      ownerReferences: [owner],
      labels: { ...labels, [TRIAL_LABEL]: name },
      annotations: template.metadata.annotations,
    }),
    spec: {
      ...pod,
      nodeName,
      initContainers: steps,
      containers: [...keepers, ...pulls],
      volumes: volumes.filter((volume) => mounted.has(volume.name)),
      restartPolicy: "Never",
      terminationGracePeriodSeconds: 1,
    },
  };
}
