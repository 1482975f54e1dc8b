/** Splits a stack's config into the options of each part, with every default and inheritance resolved. */
import { compact } from "../manifest.ts";
import type { PodSecurity } from "../objects.ts";
import { literals } from "../pod/env.ts";
import { pullSecretRefs, type Pulling } from "../pod/image.ts";
import type { FaceConfig, RunnerConfig } from "./config.ts";
import { DEFAULT_OBJECT_STORE, INFERENCE_URL_VARIABLE, PORTS, runnerName, SECRETS } from "./contract.ts";
import type { EdgeOptions } from "./edge.ts";
import type { ObjectStoreOptions } from "./object-store.ts";
import type { OperatorOptions } from "./operator.ts";
import type { SecretChoices } from "./secrets.ts";
import type { SleeveOptions } from "./sleeve.ts";
import type { ClientInstanceSpec, ControlPlaneSpec, FaceInstanceSpec, WorkloadSpec } from "./specs.ts";

export interface Parts {
  podSecurity: PodSecurity;
  secrets: SecretChoices;
  objectStore: ObjectStoreOptions | undefined;
  operator: OperatorOptions | undefined;
  clientInstance: ClientInstanceSpec | undefined;
  controlPlane: { name: string; spec: ControlPlaneSpec };
  runners: Record<string, FaceInstanceSpec>;
  staticRunner: FaceInstanceSpec | undefined;
  sleeve: SleeveOptions;
  edge: EdgeOptions | undefined;
}

export function partsOf(config: FaceConfig): Parts {
  const { namespace, operator, existingSecrets, givenSecrets, adminEmail } = config;
  const pulling: Pulling = { imagePullPolicy: config.imagePullPolicy, imagePullSecrets: config.imagePullSecrets };
  const controlPlane = resolveControlPlaneConfig(config);
  const inherit = (runner: RunnerConfig): FaceInstanceSpec => resolveRunnerConfig(runner, controlPlane.spec, config);
  const runners = Object.fromEntries(Object.entries(config.runners).map(([name, runner]) => [name, inherit(runner)]));
  const staticRunner = config.staticRunner && inherit(config.staticRunner);
  const bundledStore = usesBundledStore(config);
  return {
    // Even `baseline` forbids host paths. Runners inherit `storage`, so the control plane decides.
    podSecurity: controlPlane.spec.storage ? "restricted" : "privileged",
    secrets: { controlPlaneName: controlPlane.name, adminEmail, bundledStore, existingSecrets, givenSecrets },
    objectStore: bundledStore
      ? { ...config.objectStore, ...pulling, namespace, nodeImage: config.nodeImage }
      : undefined,
    operator: operator.install
      ? {
          ...{ ...operator, ...pulling, namespace, inferenceUrl: config.inferenceUrl },
          image: operator.image ?? config.nodeImage,
          prebuilt: operator.image !== undefined,
        }
      : undefined,
    clientInstance: config.clientInstance && { tenant: config.tenant, ...config.clientInstance },
    controlPlane,
    runners,
    staticRunner,
    sleeve: {
      ...config.sleeve,
      ...pulling,
      namespace,
      image: config.images.frontend,
      controlPlaneName: controlPlane.name,
    },
    edge: config.edge && { ...config.edge, namespace },
  };
}

/** In dev, a stack that says nothing of a store or of its keys gets the bundled one. */
function usesBundledStore({
  environment,
  objectStore,
  controlPlane,
  existingSecrets,
  givenSecrets,
}: FaceConfig): boolean {
  const namesStore =
    (objectStore.endpoint ?? controlPlane.objectStoreEndpoint) !== undefined ||
    [SECRETS.sharedStore.name, SECRETS.appStore.name].some((name) => existingSecrets.includes(name)) ||
    givenSecrets.some((setting) => setting.startsWith("objectStore"));
  return objectStore.bundled ?? (environment === "dev" && !namesStore);
}

function resolveControlPlaneConfig(config: FaceConfig): Parts["controlPlane"] {
  const { name, ...own } = config.controlPlane;
  const [onlyRunner, ...others] = Object.keys(config.runners);
  const pointsAtRunner = onlyRunner !== undefined && others.length === 0 && !config.staticRunner;
  const spec = {
    ...own,
    ...sharedFields(own, config),
    image: own.image ?? config.images.backend,
    // An empty tenant in a pasted spec means "not set here".
    tenant: own.tenant === undefined || own.tenant === "" ? config.tenant : own.tenant,
    objectStoreEndpoint: config.objectStore.endpoint ?? own.objectStoreEndpoint ?? DEFAULT_OBJECT_STORE,
    objectStoreTls: config.objectStore.tls ?? own.objectStoreTls,
    managedRunnerEndpoint:
      own.managedRunnerEndpoint ?? (pointsAtRunner ? `${runnerName(onlyRunner)}:${PORTS.runner}` : undefined),
  };
  return { name, spec };
}

function resolveRunnerConfig(own: RunnerConfig, controlPlane: ControlPlaneSpec, config: FaceConfig): FaceInstanceSpec {
  return {
    ...own,
    ...sharedFields(own, config),
    tenant: own.tenant ?? config.tenant,
    image: own.image ?? controlPlane.image,
    controlPlaneRef: own.controlPlaneRef ?? { name: config.controlPlane.name },
    nodeSelector: own.nodeSelector ?? controlPlane.nodeSelector,
    storage: own.storage ?? controlPlane.storage,
  };
}

/** The URL goes into each spec, so that a change reaches the control plane first, and with any operator. */
function sharedFields(own: Partial<WorkloadSpec>, config: FaceConfig): Partial<WorkloadSpec> {
  const secrets = new Set([...config.imagePullSecrets, ...(own.imagePullSecrets ?? []).map(({ name }) => name)]);
  return compact({
    env: [...literals({ [INFERENCE_URL_VARIABLE]: config.inferenceUrl }), ...(own.env ?? [])],
    imagePullSecrets: pullSecretRefs({ imagePullSecrets: [...secrets] }),
  });
}
