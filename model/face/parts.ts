/** Splits a stack's config into the options of each part, with every default and inheritance resolved. */
import { compact } from "../kube/manifest.ts";
import type { PodSecurity } from "../kube/objects.ts";
import { literals } from "../pod/env.ts";
import { pullSecretRefs, type Pulling } from "../pod/image.ts";
import { meshPortOf, needsOwnAmbassador } from "./backend/ambassador.ts";
import type { BackupOptions } from "./backup/objects.ts";
import type { FaceConfig, RunnerConfig } from "./config.ts";
import { DEFAULT_OBJECT_STORE, INFERENCE_URL_VARIABLE, NAMES, PORTS, runnerName, SECRETS } from "./contract.ts";
import type { EdgeOptions } from "./edge.ts";
import { servicesFor } from "./notify/settings.ts";
import type { ObjectStoreOptions } from "./object-store.ts";
import type { OperatorOptions } from "./operator.ts";
import type { SecretChoices } from "./secrets/sources.ts";
import type { SleeveOptions } from "./sleeve.ts";
import { ssoEnvOf } from "./sso.ts";
import type { ClientInstanceSpec, ControlPlaneSpec, FaceInstanceSpec, WorkloadSpec } from "./specs.ts";

export interface Parts {
  podSecurity: PodSecurity;
  secrets: SecretChoices;
  objectStore: ObjectStoreOptions | undefined;
  operator: OperatorOptions | undefined;
  clientInstance: ClientInstanceSpec | undefined;
  controlPlane: { name: string; spec: ControlPlaneSpec; escrowedKey?: string };
  runners: Record<string, FaceInstanceSpec>;
  staticRunner: FaceInstanceSpec | undefined;
  sleeve: SleeveOptions;
  edge: EdgeOptions | undefined;
  backup: BackupOptions | undefined;
}

export function partsOf(config: FaceConfig): Parts {
  const { namespace, operator, existingSecrets, givenSecrets, adminEmail } = config;
  const pulling: Pulling = { imagePullPolicy: config.imagePullPolicy, imagePullSecrets: config.imagePullSecrets };
  const controlPlane = resolveControlPlaneConfig(config);
  const inherit = (runner: RunnerConfig): FaceInstanceSpec => resolveRunnerConfig(runner, controlPlane.spec, config);
  const runners = Object.fromEntries(Object.entries(config.runners).map(([name, runner]) => [name, inherit(runner)]));
  const staticRunner = config.staticRunner && inherit(config.staticRunner);
  const meshPort = meshPortOf(controlPlane.spec);
  const operated = [controlPlane.spec, ...Object.values(runners)];
  const givesAmbassador = operator.ambassador ?? operated.some(needsOwnAmbassador);
  const bundledStore = usesBundledStore(config);
  const isOpenToEdge = meshPort === undefined && (!config.networkPolicies || config.networkPolicies.edge);
  return {
    // Even `baseline` forbids host paths. Runners inherit `storage`, so the control plane decides.
    podSecurity: controlPlane.spec.storage ? "restricted" : "privileged",
    secrets: {
      controlPlaneName: controlPlane.name,
      adminEmail,
      bundledStore,
      existingSecrets,
      givenSecrets,
      keyGeneration: config.envelopeKey.generation,
    },
    objectStore: bundledStore
      ? { ...config.objectStore, ...pulling, namespace, nodeImage: config.nodeImage }
      : undefined,
    operator: operator.install
      ? {
          ...operator,
          ...pulling,
          namespace,
          inferenceUrl: config.inferenceUrl,
          image: operator.image ?? config.nodeImage,
          prebuilt: operator.image !== undefined,
          keeperNodeImage: config.nodeImage,
          keeperFence: operated.some(({ fence }) => fence === "keeper"),
          ambassadorNodeImage: givesAmbassador ? config.nodeImage : undefined,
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
      ambassador:
        meshPort === undefined
          ? undefined
          : {
              port: meshPort,
              image: controlPlane.spec.ambassador?.image,
              nodeImage: config.nodeImage,
              resources: controlPlane.spec.helperResources,
            },
    },
    edge: config.edge && { ...config.edge, namespace, grpcWebTo: isOpenToEdge ? controlPlane.name : undefined },
    backup: config.backup && {
      ...config.backup,
      ...pulling,
      namespace,
      nodeImage: config.nodeImage,
      store: controlPlane.spec.objectStoreEndpoint,
      notify: servicesFor(config.notify, ["backup"]),
      isRestoring: config.restoring ?? false,
      workloads: [
        controlPlane.name,
        ...Object.keys(runners).map(runnerName),
        ...(staticRunner ? [NAMES.staticRunner] : []),
      ],
    },
  };
}

/** Whether the writers are to have no pods. */
export function isStopped({ suspended, restoring }: FaceConfig): boolean {
  return [suspended, restoring].includes(true);
}

/** In dev, a stack that says nothing of a store or of its keys gets the bundled one. */
function usesBundledStore(config: FaceConfig): boolean {
  const { environment, objectStore, controlPlane, existingSecrets, givenSecrets } = config;
  const namesStore =
    (objectStore.endpoint ?? controlPlane.objectStoreEndpoint) !== undefined ||
    [SECRETS.sharedStore.name, SECRETS.appStore.name].some((name) => existingSecrets.includes(name)) ||
    givenSecrets.some((setting) => setting.startsWith("objectStore"));
  return objectStore.bundled ?? (environment === "dev" && !namesStore);
}

function resolveControlPlaneConfig(config: FaceConfig): Parts["controlPlane"] {
  const { name, ...settings } = config.controlPlane;
  const env = [...(config.sso ? ssoEnvOf(config.sso) : []), ...(settings.env ?? [])];
  const spec = {
    ...settings,
    ...sharedFields({ ...settings, env }, config),
    ...compact({ buckets: config.objectStore.buckets }),
    image: settings.image ?? config.images.backend,
    replicas: isStopped(config) ? 0 : settings.replicas,
    // An empty tenant in a pasted spec means "not set here".
    tenant: settings.tenant === undefined || settings.tenant === "" ? config.tenant : settings.tenant,
    objectStoreEndpoint: config.objectStore.endpoint ?? settings.objectStoreEndpoint ?? DEFAULT_OBJECT_STORE,
    objectStoreTls: config.objectStore.tls ?? settings.objectStoreTls,
    managedRunnerEndpoint: settings.managedRunnerEndpoint ?? defaultRunnerEndpoint(config),
  };
  const { generation, escrowed } = config.envelopeKey;
  return { name, spec, escrowedKey: escrowed?.generation === generation ? escrowed.fingerprint : undefined };
}

/** The default of `managedRunnerEndpoint`. If it is undefined, FACE dials the static runner's plain port. */
function defaultRunnerEndpoint({ runners, staticRunner }: FaceConfig): string | undefined {
  if (staticRunner) {
    const port = meshPortOf(staticRunner);
    return port === undefined ? undefined : `${NAMES.staticRunner}:${port}`;
  }
  const [only, ...others] = Object.entries(runners);
  return only && others.length === 0 ? `${runnerName(only[0])}:${meshPortOf(only[1]) ?? PORTS.runner}` : undefined;
}

function resolveRunnerConfig(
  runner: RunnerConfig,
  controlPlane: ControlPlaneSpec,
  config: FaceConfig,
): FaceInstanceSpec {
  return {
    ...runner,
    ...sharedFields(runner, config),
    suspend: runner.suspend || isStopped(config),
    tenant: runner.tenant ?? config.tenant,
    image: runner.image ?? controlPlane.image,
    controlPlaneRef: runner.controlPlaneRef ?? { name: config.controlPlane.name },
    nodeSelector: runner.nodeSelector ?? controlPlane.nodeSelector,
    helperResources: runner.helperResources ?? controlPlane.helperResources,
    storage: runner.storage ?? controlPlane.storage,
    fence: runner.fence ?? controlPlane.fence,
  };
}

/** The inference URL goes into each spec, so that a change reaches the control plane first, with any operator. */
function sharedFields(spec: Partial<WorkloadSpec>, config: FaceConfig): Partial<WorkloadSpec> {
  const secrets = new Set([...config.imagePullSecrets, ...(spec.imagePullSecrets ?? []).map(({ name }) => name)]);
  return compact({
    build: config.build,
    env: [...literals({ [INFERENCE_URL_VARIABLE]: config.inferenceUrl }), ...(spec.env ?? [])],
    imagePullSecrets: pullSecretRefs({ imagePullSecrets: [...secrets] }),
  });
}
