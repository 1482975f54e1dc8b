/** Rules about the two stores: FACE's own, and that of the backups. */
import { idOf } from "../../kube/manifest.ts";
import { namespaceOf, resourcesOf } from "../../plan/plan.ts";
import { ADVISORY, ALWAYS, known, OUTSIDE_DEV, WARN_IN_DEV } from "../../plan/rule.ts";
import type { Declared, Plan, Rule } from "../../plan/types.ts";
import { literalOf } from "../../pod/env.ts";
import { hostOf, isInCluster } from "../../values/endpoint.ts";
import { valueAt } from "../../values/problem.ts";
import type { BackupPlan } from "../backup/objects.ts";
import { readSchedule } from "../backup/schedule.ts";
import { LATE_ANNOTATION } from "../backup/freshness.ts";
import { BACKUP_LEASE } from "../backup/state.ts";
import { APPFS_BUCKET, DEFAULT_RECORDS_BUCKET, NAMES } from "../contract.ts";
import { bucketsAt, buildOfPod, dataLocationOf } from "../database/data-location.ts";
import { CONTROL_PLANE } from "../kinds.ts";
import { backendsOf } from "./backends.ts";

/** Matches AWS S3's hosts, but not the load balancers and machines whose names also end in amazonaws.com. */
const AWS_S3 = /(^|\.)s3(-[a-z0-9-]+)?(\.dualstack)?(\.[a-z0-9-]+)?(\.vpce)?\.amazonaws\.com(\.cn)?$/;

interface Target {
  origin: Declared;
  url: string;
  bucket: string;
  isInOwnStore: boolean;
  /** The buckets that FACE has in its own store. */
  ownBuckets: (string | undefined)[];
}

/** Where each installation sends its backups. */
function targetsOf(plan: Plan): Target[] {
  return plan.pods.flatMap(({ object, pod, origin }) => {
    if (idOf(object) !== `CronJob/${NAMES.backup}`) return [];
    const namespace = namespaceOf(object);
    const env = pod.containers.find(({ name }) => name === NAMES.backup)?.env;
    const value = (name: string): string => known(literalOf(env, name), `${name} of the backups`) ?? "";
    const url = value("BACKUP_URL");
    const host = hostOf(url, namespace);
    const store = hostOf(value("FACE_STORE"), namespace);
    // A store may also answer at `<bucket>.<its host>`. The path's first segment is then a folder, not a bucket.
    const inHost = host.endsWith(`.${store}`) ? host.slice(0, -store.length - 1) : undefined;
    const backends = backendsOf(plan).filter((backend) => backend.namespace === namespace);
    const ownBuckets = [
      ...((JSON.parse(value("BACKUP_PLAN")) as Partial<BackupPlan>).moreBuckets ?? []),
      ...backends.flatMap(({ pod, value: variable }) => [
        ...bucketsAt(dataLocationOf(pod)),
        variable("FACE_DOCUMENTS_BUCKET"),
        variable("MINIO_BUCKET"),
      ]),
    ];
    const isVirtualHost = inHost !== undefined && ownBuckets.includes(inHost);
    const [inPath = ""] = value("BACKUP_FOLDER").split("/");
    return {
      origin,
      url,
      bucket: isVirtualHost ? inHost : inPath,
      isInOwnStore: host === store || isVirtualHost,
      ownBuckets,
    };
  });
}

const backedUp: Rule = {
  id: "backed-up",
  summary: "Each installation is backed up to a second store.",
  levels: { dev: "off", staging: "off", prod: "advisory" },
  *check(plan) {
    const backedUpNamespaces = plan.declared.flatMap(({ object }) =>
      idOf(object) === `CronJob/${NAMES.backup}` ? namespaceOf(object) : [],
    );
    for (const { origin } of resourcesOf(plan, CONTROL_PLANE)) {
      if (backedUpNamespaces.includes(namespaceOf(origin.object))) continue;
      const what = "it has no backups, so its accounts, records and documents exist only in one store";
      yield { origin, what, fix: "Set face:backup." };
    }
  },
};

const backupStoreApart: Rule = {
  id: "backup-store-apart",
  summary: "Backups go to another host than that of FACE's store.",
  levels: OUTSIDE_DEV,
  *check(plan) {
    for (const { origin } of targetsOf(plan).filter(({ isInOwnStore }) => isInOwnStore)) {
      const what = "its backups go into FACE's own store, and would be lost with the data";
      yield {
        origin,
        field: ["url"],
        what,
        fix: "Name a second store in face:backup.url. For another account at the same address, add an exception.",
      };
    }
  },
};

const backupBucketApart: Rule = {
  id: "backup-bucket-apart",
  summary: "Backups go into no bucket that FACE uses.",
  levels: ALWAYS,
  acceptsNoException: true,
  *check(plan) {
    for (const { origin, bucket, isInOwnStore, ownBuckets } of targetsOf(plan)) {
      if (!isInOwnStore || !ownBuckets.includes(bucket)) continue;
      const what = `its backups go into FACE's own bucket ${bucket}, so a restore would delete them`;
      yield { origin, field: ["bucket"], what, fix: "Give face:backup a bucket of its own." };
    }
  },
};

const backupOverTls: Rule = {
  id: "backup-over-tls",
  summary: "Backups that leave the cluster do so over TLS.",
  levels: OUTSIDE_DEV,
  *check(plan) {
    for (const { origin, url } of targetsOf(plan)) {
      if (!url.startsWith("http://") || isInCluster(url.toLowerCase())) continue;
      const what = "its backups leave the cluster over plain HTTP, where anyone on the way could alter them";
      yield {
        origin,
        field: ["url"],
        what,
        fix: "Use https:// in face:backup.url. A Service's name must end in .svc.",
      };
    }
  },
};

const backupLatenessFits: Rule = {
  id: "backup-lateness-fits",
  summary: "A backup does not count as late before the schedule makes the next.",
  levels: ADVISORY,
  *check(plan) {
    const declared = (id: string): Plan["entries"] => plan.entries.filter(({ object }) => idOf(object) === id);
    for (const { object, origin } of declared(`CronJob/${NAMES.backup}`)) {
      const lease = declared(`Lease/${BACKUP_LEASE}`).find(
        (entry) => namespaceOf(entry.object) === namespaceOf(object),
      );
      const hours = Number(lease?.object.metadata.annotations?.[LATE_ANNOTATION]);
      const schedule = readSchedule(String(valueAt(object, ["spec", "schedule"])));
      if (schedule.fault !== undefined || !(hours <= schedule.longestGapHours)) continue;
      const what = `its schedule leaves up to ${Math.ceil(schedule.longestGapHours)} hours between backups, which count as late after ${hours}`;
      yield {
        origin,
        field: ["lateAfterHours"],
        what,
        fix: "Remove face:backup.lateAfterHours, so that it follows the schedule.",
      };
    }
  },
};

const storeNotAws: Rule = {
  id: "store-not-aws",
  summary: "FACE's store is not AWS S3, unless its buckets have names of their own.",
  levels: WARN_IN_DEV,
  *check(plan) {
    for (const { origin, isRunner, value, namespace, pod } of backendsOf(plan)) {
      if (isRunner || !AWS_S3.test(hostOf(value("OBJECTSTORE_ENDPOINT") ?? "", namespace))) continue;
      const { namesBuckets, documentsBucket } = buildOfPod(pod);
      const stock = [APPFS_BUCKET, DEFAULT_RECORDS_BUCKET, documentsBucket];
      const taken = stock.find((bucket) => bucket && bucketsAt(dataLocationOf(pod)).includes(bucket));
      if (!taken) continue;
      yield {
        origin,
        field: ["objectStoreEndpoint"],
        inheritedFrom: ["objectStore", "endpoint"],
        what: `FACE needs a bucket called ${taken}, and in AWS S3 only one account in the world can have that name`,
        fix: namesBuckets
          ? "Name all three in face:objectStore.buckets."
          : "Give it a store of its own, such as MinIO, Ceph or SeaweedFS.",
      };
    }
  },
};

export const BACKUP_RULES = [
  backedUp,
  backupStoreApart,
  backupBucketApart,
  backupOverTls,
  backupLatenessFits,
  storeNotAws,
];
