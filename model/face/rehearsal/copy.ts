/**
 * The objects of a rehearsal's copy, from the Plan of its config. It has the pods that the operator would build, but no
 * operator and no keepers, so that nothing in it needs the API server.
 */
import type { V1PodSpec, V1PodTemplateSpec, V1Volume } from "@kubernetes/client-node";
import { compact, type Manifest } from "../../kube/manifest.ts";
import { withPod, type Deployment } from "../../kube/objects.ts";
import type { Check, Plan } from "../../plan/types.ts";
import { containersOf, podOf, templateOf } from "../../pod/inspect.ts";
import { bundleIn } from "../../pod/program.ts";
import { buildHelper, isControlPlane, partsFor } from "../backup/helper.ts";
import { READER_ACCOUNT, withRole } from "../backup/identity.ts";
import type { BackupManifest, Request } from "../backup/manifest.ts";
import { buildChecks } from "../checks.ts";
import type { FaceConfig } from "../config.ts";
import { NAMES } from "../contract.ts";
import { backendEnvOf, backendImageOf } from "../database/data-location.ts";
import { COPY_STEP } from "../database/keeper.ts";
import { programsFrom } from "../backend/sidecar-programs.ts";
import { buildIsolationStep } from "./isolation.ts";
import { asImporter } from "../move.ts";

export interface Copy {
  /** The Services and the claims. */
  prerequisites: Manifest[];
  /** This project's own ConfigMaps. Any other that a pod names is the user's. */
  programs: Manifest[];
  store: Manifest;
  /** The workloads in the order of an upgrade: the control plane with the sleeve, and then the runners. */
  stages: Manifest[][];
  /** The control plane as the operator would build it. */
  controlPlane: Deployment;
  /** Gives the control plane that imports the database of `earlier`, a copy of the build before. */
  importerOf: (earlier: Copy) => Manifest;
  checks: Check[];
  /** The ServiceAccount of the lister and the restorers under workload identity. No other pod has one. */
  reader?: Manifest;
  /** A pod that lists the backups. */
  lister: Manifest;
  /** Gives a pod that restores the data of each workload which has a part in the backup. */
  restorersOf: (backup: BackupManifest) => Manifest[];
}

export function buildCopy(config: FaceConfig, plan: Plan): Copy {
  const objects = plan.entries.map(({ object }) => object).filter(({ metadata }) => metadata.name !== NAMES.operator);
  const find = (kind: string, name: string): Manifest | undefined =>
    objects.find((object) => object.kind === kind && object.metadata.name === name);
  const cronJob = find("CronJob", NAMES.backup);
  const store = find("Deployment", NAMES.objectStore);
  const template = cronJob && templateOf(cronJob);
  if (!template?.spec || !store) throw new Error("A copy needs face:backup, and the bundled store.");
  const claims = objects.filter(({ kind }) => kind === "PersistentVolumeClaim");
  const fit = (pod: V1PodSpec): V1PodSpec => fitted(pod, claims);
  const fitPod = (pod: Manifest): Manifest => ({ ...pod, spec: fit(pod.spec as V1PodSpec) });
  const identity = config.backup?.workloadIdentity;
  const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: READER_ACCOUNT } };
  const fitReader = (pod: Manifest): Manifest => ({
    ...pod,
    spec: { ...fit(pod.spec as V1PodSpec), ...(identity && { serviceAccountName: READER_ACCOUNT }) },
  });
  const fitWorkload = (object: Manifest): Deployment => {
    const deployment = object as Deployment;
    const pod = deployment.spec.template.spec;
    return withPod(deployment, fit(backendEnvOf(pod) ? isolated(pod, config) : pod));
  };

  const workloads = plan.pods.filter(
    ({ object }) => object.kind === "Deployment" && objects.includes(object) && object !== store,
  );
  const isRunner = (pod: V1PodSpec): boolean => backendEnvOf(pod) !== undefined && !isControlPlane(pod);
  const { ambassador } = programsFrom((name) => find("ConfigMap", name));
  const controlPlane = workloads.find(({ pod }) => isControlPlane(pod))?.object as Deployment;
  return {
    controlPlane,
    importerOf: ({ controlPlane: { spec } }) =>
      fitWorkload(asImporter(controlPlane, spec.template.spec, backendImageOf(spec.template.spec) ?? "")),
    prerequisites: [...claims, ...objects.filter(({ kind }) => kind === "Service")],
    programs: [
      ...objects.filter((object) => bundleIn(object) !== undefined),
      ...(ambassador ? [ambassador.configMap] : []),
    ],
    store: fitWorkload(store),
    stages: [false, true].map((are) =>
      workloads.filter(({ pod }) => isRunner(pod) === are).map(({ object }) => fitWorkload(object)),
    ),
    checks: buildChecks(config).map((check) => ({ ...check, pod: fitPod(check.pod) })),
    reader: identity && withRole(account, identity.readerRoleArn),
    lister: fitReader(buildLister(template)),
    restorersOf: ({ id, parts: all }) =>
      workloads.flatMap(({ object: { metadata }, pod }) => {
        const parts = partsFor(metadata.name, pod, all);
        const task = { do: "restore" as const, workload: metadata.name, id, parts, skipDamaged: false };
        return parts.length > 0 ? fitReader(buildHelper(template, pod, task, {})) : [];
      }),
  };
}

export function podsIn(objects: readonly Manifest[]): V1PodSpec[] {
  return objects.flatMap((object) => podOf(object) ?? []);
}

function buildLister({ metadata, spec }: V1PodTemplateSpec): Manifest {
  const args = [JSON.stringify({ do: "list", readOnly: true } satisfies Request)];
  const containers = spec?.containers.map((container) =>
    container.name === NAMES.backup ? { ...container, args } : container,
  );
  const named = { labels: metadata?.labels, annotations: metadata?.annotations, name: "", generateName: "list-" };
  return { apiVersion: "v1", kind: "Pod", metadata: compact(named), spec: { ...spec, containers } };
}

/** Puts the isolation step first and removes the keeper, so that Litestream uses the image's own config. */
function isolated(pod: V1PodSpec, config: FaceConfig): V1PodSpec {
  const steps = (pod.initContainers ?? [])
    .filter(({ name }) => name !== NAMES.keeper && name !== COPY_STEP)
    .map((step) => ({ ...step, volumeMounts: step.volumeMounts?.filter(({ name }) => name !== NAMES.keeper) }));
  return { ...pod, initContainers: [buildIsolationStep(config), ...steps] };
}

/** Removes a pod's ServiceAccount and priority, and turns each volume from outside the copy into an emptyDir. */
function fitted(
  { serviceAccountName, priorityClassName, volumes = [], ...pod }: V1PodSpec,
  claims: readonly Manifest[],
): V1PodSpec {
  const mounted = new Set(containersOf(pod).flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)));
  const isOwn = ({ emptyDir, configMap, secret, downwardAPI, persistentVolumeClaim }: V1Volume): boolean =>
    (emptyDir ?? configMap ?? secret ?? downwardAPI) !== undefined ||
    claims.some(({ metadata }) => metadata.name === persistentVolumeClaim?.claimName);
  return compact({
    ...pod,
    automountServiceAccountToken: false,
    volumes: volumes
      .filter(({ name }) => mounted.has(name))
      .map((volume) => (isOwn(volume) ? volume : { name: volume.name, emptyDir: {} })),
  });
}
