/** The config of a rehearsal's copy: the stack's own, with another namespace, storage and endpoints. */
import type { V1EnvVar } from "@kubernetes/client-node";
import type { Release } from "../../config/release.ts";
import { digestOf } from "../../values/digest.ts";
import type { FaceConfig, RunnerConfig } from "../config.ts";

/** These variables are dropped from `env`, since the copy has its own value for each, or none. */
const REPLACED =
  /^((OBJECTSTORE|OBJECTSTORE_VACUUM|MINIO|LITESTREAM)_(ENDPOINT|ACCESS_KEY|SECRET)|MINIO_BUCKET$|MESH_CA_|ADMIN_|OIDC_|RAFT_(PEERS|ADVERTISE)|(AUTH_JWT_SECRET|AUTH_GOOGLE_ONLY|MANAGED_RUNNER_ENDPOINT)$)/;

const SUFFIX = "-rehearsal";

export function rehearsalNamespaceOf(namespace: string): string {
  return (
    (namespace.length + SUFFIX.length > 63 ? `${namespace.slice(0, 44)}-${digestOf(namespace, 8)}` : namespace) + SUFFIX
  );
}

/** `bytes` is the size of the backup that the copy has to hold. */
export function copyOf<Config extends FaceConfig>(config: Config, release: Release, bytes = 0): Config {
  const { namespace, controlPlane, staticRunner, runners, objectStore, backup, checks, pods } = config;
  const storageClassName = config.rehearsal?.storageClassName;
  // A host path would keep the data after the copy has gone.
  const backend = <Section extends Pick<RunnerConfig, "env" | "storage">>(section: Section, key: string): Section => ({
    ...section,
    image: release[`${key}.image`],
    env: section.env?.filter(({ name }) => !REPLACED.test(name)),
    storage: { size: (section.storage ?? controlPlane.storage)?.size ?? "5Gi", storageClassName },
    ephemeralDatabase: undefined,
    terminationGracePeriodSeconds: 5,
  });
  const inRehearsal: V1EnvVar = { name: "FACE_REHEARSAL", value: "true" };
  return {
    ...config,
    namespace: rehearsalNamespaceOf(namespace),
    crds: false,
    suspended: undefined,
    restoring: undefined,
    existingSecrets: [],
    externalSecrets: undefined,
    givenSecrets: [],
    edge: undefined,
    sso: undefined,
    notify: undefined,
    build: release.build,
    images: { backend: release.backend, frontend: release.frontend },
    controlPlane: {
      ...backend(controlPlane, "controlPlane"),
      replicas: 1,
      objectStoreEndpoint: undefined,
      objectStoreTls: undefined,
      managedRunnerEndpoint: controlPlane.managedRunnerEndpoint?.replace(/^([^.:[]+)[^:]*/, "$1"),
    },
    staticRunner: staticRunner && backend(staticRunner, "staticRunner"),
    runners: Object.fromEntries(
      Object.entries(runners).map(([name, runner]) => [name, backend(runner, `runners.${name}`)]),
    ),
    sleeve: { ...config.sleeve, replicas: 1 },
    objectStore: {
      ...objectStore,
      bundled: true,
      endpoint: undefined,
      tls: undefined,
      storageClassName,
      // A migration may write everything a second time.
      size: `${Math.ceil((2 * bytes) / 2 ** 30) + 1}Gi`,
    },
    backup: backup && { ...backup, url: seenFromElsewhere(backup.url, namespace), prefix: backup.prefix ?? namespace },
    pods: pods?.proxy ? { ...pods, proxy: { ...pods.proxy, url: seenFromElsewhere(pods.proxy.url, namespace) } } : pods,
    checks: checks?.map((check) => ({ ...check, env: [inRehearsal, ...(check.env ?? [])] })),
  };
}

/** Qualifies a bare Service name in `url` with `namespace`, so that the rehearsal's namespace can resolve it. */
function seenFromElsewhere(url: string, namespace: string): string {
  return url.replace(/(?<=:\/\/)[^.:/[]+(?=[:/]|$)/, `$&.${namespace}.svc`);
}
