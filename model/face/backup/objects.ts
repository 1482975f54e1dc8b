/** What Pulumi applies for backups: a CronJob and its RBAC. Every other backup Job is made from its template. */
import type { V1EnvVar, V1JobTemplateSpec, V1PolicyRule } from "@kubernetes/client-node";
import { compact, type Manifest } from "../../kube/manifest.ts";
import { buildAccess, buildDeployment, metadataOf } from "../../kube/objects.ts";
import { fromField, fromSecret, literals, mergeEnv } from "../../pod/env.ts";
import { confined, runAs, sized } from "../../pod/hardening.ts";
import { imageFields, pullSecretRefs, type Pulling } from "../../pod/image.ts";
import { deliverProgram, type Bundler } from "../../pod/program.ts";
import { overrideResources, schedulingOf } from "../../pod/resources.ts";
import { valueAt } from "../../values/problem.ts";
import { NAMES, SECRETS } from "../contract.ts";
import { buildLease } from "../database/keeper.ts";
import { SERVICES, variableOf, type Service } from "../notify/settings.ts";
import { withRole } from "./identity.ts";
import type { Request } from "./manifest.ts";
import { lateAfterHoursOf } from "./schedule.ts";
import type { BackupSettings } from "./settings.ts";
import { CHECKPOINTS_ANNOTATION, LATE_ANNOTATION } from "./freshness.ts";
import { BACKUP_LEASE } from "./state.ts";

export const CRON_JOBS = { apiVersion: "batch/v1", plural: "cronjobs" };
export const JOBS = { apiVersion: "batch/v1", plural: "jobs" };

/** The one Job that the operator makes. */
export const CHECKPOINT_JOB = "face-checkpoint";

export const BACKUP_FILES = {
  rclone: "/tools/rclone",
  certificates: "/tools/ca-certificates.crt",
  scratch: "/scratch",
} as const;

export interface BackupOptions extends BackupSettings, Pulling {
  namespace: string;
  nodeImage: string;
  /** FACE's own store, as `host:port`. */
  store: string;
  /** Stops the schedule, so that no backup is made of what is about to be replaced. */
  isRestoring: boolean;
  /** The names of the backends' Deployments. A backup fails if one that has data is gone. */
  workloads?: string[];
  /** The services that hear of a backup that fails. */
  notify?: Service[];
}

/** The settings that the CronJob passes to each run, in `BACKUP_PLAN`. */
export type BackupPlan = Pick<BackupOptions, "keep" | "escrowTo" | "moreBuckets" | "workloads">;

const RULES: V1PolicyRule[] = [
  { apiGroups: ["apps"], resources: ["deployments"], verbs: ["list"] },
  { apiGroups: ["batch"], resources: [CRON_JOBS.plural], resourceNames: [NAMES.backup], verbs: ["get"] },
  { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["get", "list", "create", "patch"] },
  // A scheduled run removes its own Job if an injected sidecar would keep that from ending.
  { apiGroups: ["batch"], resources: [JOBS.plural], verbs: ["delete"] },
  { apiGroups: [""], resources: ["configmaps"], verbs: ["get"] },
  // A run starts a helper beside each workload's volume, and stops the writers for a checkpoint.
  { apiGroups: [""], resources: ["pods"], verbs: ["get", "list", "create", "patch", "delete"] },
  { apiGroups: [""], resources: ["pods/log"], verbs: ["get"] },
  { apiGroups: [""], resources: ["pods/eviction"], verbs: ["create"] },
];

const OPERATOR_RULES: V1PolicyRule[] = [
  { apiGroups: ["batch"], resources: [CRON_JOBS.plural], resourceNames: [NAMES.backup], verbs: ["get"] },
  { apiGroups: ["batch"], resources: [JOBS.plural], verbs: ["get", "create", "delete"] },
];

/** The Node image has neither rclone nor certificates for it. */
const COPY = `cp "$$(command -v rclone)" ${BACKUP_FILES.rclone} && { cat /etc/ssl/certs/ca-certificates.crt || true; } > ${BACKUP_FILES.certificates}`;

export function buildBackups(options: BackupOptions, bundle: Bundler): Manifest[] {
  const { namespace, url, bucket, prefix = namespace, keep, escrowTo, moreBuckets, workloads } = options;
  const identity = { app: NAMES.backup, name: NAMES.backup, namespace };
  const program = deliverProgram(NAMES.backup, namespace, bundle("services/backup"));
  const mounts = ["tools", "scratch"].map((name) => ({ name, mountPath: `/${name}` }));
  const common = {
    resources: overrideResources(sized(["20m", "128Mi"], ["2", "512Mi"]), options.resources),
    securityContext: confined({ readOnlyRootFilesystem: true }),
  };
  const { name: secret, accessKey, secretKey } = SECRETS.backup;
  const env = mergeEnv(
    literals({
      BACKUP_URL: url.replace(/\/$/, ""),
      BACKUP_REGION: options.region,
      BACKUP_FOLDER: `${bucket}/${prefix}`,
      BACKUP_PLAN: JSON.stringify({ keep, escrowTo, moreBuckets, workloads } satisfies BackupPlan),
      // No program reads this. It is set because a proxy's `NO_PROXY` gets the Services that variables name.
      FACE_STORE: options.store,
      SSL_CERT_FILE: BACKUP_FILES.certificates,
      // SQLite sorts a long listing in temporary files, and the root filesystem is read-only.
      TMPDIR: BACKUP_FILES.scratch,
      NODE_NO_WARNINGS: 1,
    }),
    options.workloadIdentity
      ? literals({ BACKUP_WORKLOAD_IDENTITY: "true" })
      : [fromSecret("BACKUP_ACCESS_KEY", secret, accessKey), fromSecret("BACKUP_SECRET_KEY", secret, secretKey)],
    [fromField("POD_NAMESPACE", "metadata.namespace"), fromField("POD_NAME", "metadata.name")],
    notifyEnvOf(options.notify ?? []),
    options.env ?? [],
  );
  const pod = {
    serviceAccountName: NAMES.backup,
    automountServiceAccountToken: true,
    restartPolicy: "Never",
    securityContext: runAs(1000),
    initContainers: [
      {
        name: "rclone-copy",
        ...imageFields(options.image, options),
        command: ["sh", "-c", COPY],
        volumeMounts: mounts,
        ...common,
      },
    ],
    containers: [
      {
        name: NAMES.backup,
        ...imageFields(options.nodeImage, options),
        command: program.container.command,
        env,
        volumeMounts: [...(program.container.volumeMounts ?? []), ...mounts],
        ...common,
      },
    ],
    volumes: [program.volume, ...mounts.map(({ name }) => ({ name, emptyDir: {} }))],
    imagePullSecrets: pullSecretRefs(options),
    ...schedulingOf(options),
  };
  const { template } = buildDeployment(identity, pod, {}).spec;
  const spec = {
    schedule: options.schedule,
    timeZone: "Etc/UTC",
    suspend: options.isRestoring,
    concurrencyPolicy: "Forbid",
    successfulJobsHistoryLimit: 1,
    // A run that hangs, or whose pod cannot start, must not keep the next one from starting for good.
    jobTemplate: { spec: { backoffLimit: 0, activeDeadlineSeconds: 20 * 3600, template } },
  };
  const lease = buildLease(BACKUP_LEASE, namespace);
  const annotations = {
    [LATE_ANNOTATION]: String(options.lateAfterHours ?? lateAfterHoursOf(options.schedule)),
    [CHECKPOINTS_ANNOTATION]: String(options.checkpoints),
  };
  const [, ...ofOperator] = buildAccess(`${NAMES.operator}-checkpoints`, namespace, OPERATOR_RULES, NAMES.operator);
  return [
    ...buildAccess(NAMES.backup, namespace, RULES).map((object) => withRole(object, options.workloadIdentity?.roleArn)),
    ...ofOperator,
    program.configMap,
    { apiVersion: CRON_JOBS.apiVersion, kind: "CronJob", metadata: metadataOf(identity), spec },
    { ...lease, metadata: { ...lease.metadata, annotations } },
  ];
}

/** The Secrets are optional, since a backup must not wait for an address. */
function notifyEnvOf(services: readonly Service[]): V1EnvVar[] {
  const addresses = services.flatMap((service) => {
    const { secret, settings } = SERVICES[service];
    return Object.keys(settings).map((key) => fromSecret(variableOf(service, key), secret, key, true));
  });
  return services.length > 0
    ? [...literals({ BACKUP_NOTIFY: services.join(), NODE_USE_ENV_PROXY: 1 }), ...addresses]
    : [];
}

/** Builds a Job for one request, from the template of the live CronJob. */
export function buildJob(cronJob: Manifest, request: Request, metadata: object, fields: object = {}): object {
  const { spec } = structuredClone(valueAt(cronJob, ["spec", "jobTemplate"])) as Required<V1JobTemplateSpec>;
  for (const container of spec.template.spec?.containers ?? [])
    if (container.name === NAMES.backup) container.args = [JSON.stringify(request)];
  return {
    apiVersion: JOBS.apiVersion,
    kind: "Job",
    metadata: compact({ labels: cronJob.metadata.labels, ...metadata }),
    spec: { ...spec, ...fields },
  };
}
