import type { Release } from "../config/release.ts";
import { APP_LABEL } from "../kube/objects.ts";
import { MANAGED_BY } from "../kube/status.ts";
import { claimsOf } from "../plan/abandonment.ts";
import type { Running, System } from "../plan/types.ts";
import { podOf } from "../pod/inspect.ts";
import { valueAt } from "../values/problem.ts";
import { DEFAULT_BUILD, VENDOR_ENVELOPE_SECRET } from "./build.ts";
import { buildChecks } from "./checks.ts";
import { backendSectionsOf, crossCheckFace, faceSettings, images, type FaceConfig } from "./config.ts";
import { NAMES, PORTS, SECRETS } from "./contract.ts";
import { backendEnvOf, dataLocationOf } from "./database/data-location.ts";
import { declareFace } from "./declare.ts";
import { findMissingAddresses } from "./notify/settings.ts";
import { unsharedOf } from "./unshared.ts";
import { expandFace } from "./expand.ts";
import { FACE_KINDS } from "./kinds.ts";
import { ROLLBACK_KEEPS } from "./rollback-keeps.ts";
import { BUNDLED_STORE_APP } from "./object-store.ts";
import { describeDataChange, observer, whyHeld } from "./database/data-impact.ts";
import { isStopped } from "./parts.ts";
import { DATA_RULES } from "./rules/data.ts";
import { ENV_RULES } from "./rules/env.ts";
import { RELEASE_RULES } from "./rules/release.ts";
import { WIRING_RULES } from "./rules/wiring.ts";
import { judgeBackendSecrets } from "./secrets/values.ts";
import { crossCheckSecrets, FACE_SECRET_SETTINGS, settingsThatSupply, slotsOf } from "./secrets/sources.ts";
import { BOOT_ERRORS, serversOf } from "./backend/boot-errors.ts";

function dataLocationsOf({ workload, owner }: Running): string[] {
  const pod = podOf(workload);
  const labels = workload.metadata.labels ?? {};
  if (labels[APP_LABEL] === BUNDLED_STORE_APP) return claimsOf(pod).map((claim) => `the bundled store on ${claim}`);
  // Our operator records a location once a backend has started. Until then there is no data.
  const isOurs = owner && labels[MANAGED_BY.label] === MANAGED_BY.operator;
  if (!pod || !backendEnvOf(pod) || (isOurs && !valueAt(owner, ["status", "dataLocation"]))) return [];
  const { tenant, objectStoreEndpoint: store, objectStoreBucket, litestreamBucket, storage } = dataLocationOf(pod);
  return [
    `the data of tenant ${tenant}${store && ` in the bucket ${objectStoreBucket} of ${store}`}`,
    ...(litestreamBucket ? [`the replica in the bucket ${litestreamBucket}`] : []),
    ...(storage === "claim" ? claimsOf(pod) : ["its files on the node"]),
  ];
}

function imageOverrides(config: FaceConfig): Release {
  return Object.fromEntries(
    backendSectionsOf(config).flatMap(([path, { image } = {}]) => (image ? [[`${path.join(".")}.image`, image]] : [])),
  );
}

function waysToSupply(secret: string): string | undefined {
  if (secret === SECRETS.meshCa.name) return "run facectl mesh-ca";
  const settings = settingsThatSupply(secret).join(" and ");
  return settings ? `set ${settings} instead` : undefined;
}

export const face: System<FaceConfig> = {
  settings: faceSettings,
  secretSettings: FACE_SECRET_SETTINGS,
  crossCheck: (config) => [
    ...crossCheckFace(config),
    ...crossCheckSecrets(config.givenSecrets ?? [], config.existingSecrets ?? [], config.controlPlane?.name),
    ...findMissingAddresses(config.notify, config.givenSecrets ?? [], config.existingSecrets ?? []),
  ],
  declare: declareFace,
  expand: expandFace,
  unshared: unsharedOf,
  whyHeld,
  describeDataChange,
  observer,
  serversOf,
  bootErrors: BOOT_ERRORS,
  dataLocationsOf,
  slotsOf: ({ controlPlane }) => slotsOf(controlPlane.name),
  judgeSecrets: ({ pod }, read, now) => judgeBackendSecrets(pod, read, now).faults,
  smokeTest: (config) =>
    !isStopped(config) && config.controlPlane.replicas > 0 && config.sleeve.replicas > 0
      ? { workload: NAMES.sleeve, port: PORTS.sleeve, path: "/auth/config" }
      : undefined,
  checksOf: buildChecks,
  imageOverrides,
  buildOf: ({ build }) => (build === DEFAULT_BUILD.name ? undefined : build),
  foreignSecrets: [VENDOR_ENVELOPE_SECRET.name],
  rollbackKeeps: ROLLBACK_KEEPS,
  downgrade: {
    images: /^(backend$|controlPlane\.|staticRunner\.|runners\.)/,
    hazard: "FACE migrates its data when a release first boots, so going back can lose what was written since.",
  },
  images,
  section: [],
  kinds: FACE_KINDS,
  waysToSupply,
  devOnly: ({ metadata }) =>
    metadata.labels?.[APP_LABEL] === BUNDLED_STORE_APP
      ? {
          field: ["bundled"],
          what: "the bundled store keeps one copy of the data and has no backup",
          fix: "Set face:objectStore.endpoint to a real store.",
        }
      : undefined,
  rules: [...WIRING_RULES, ...DATA_RULES, ...ENV_RULES, ...RELEASE_RULES],
};
