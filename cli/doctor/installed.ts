/** Checks that a stack's objects, and the Secrets that others supply to it, exist and are healthy. */
import type { V1IngressSpec } from "@kubernetes/client-node";
import { SECRETS } from "../../lib/kube/types.ts";
import { idOf } from "../../model/kube/manifest.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import { warningsOf } from "../cluster/warnings.ts";
import { failingLogOf } from "../cluster/watch.ts";
import { isSettled, listWarnings, type WorkloadState } from "../cluster/workloads.ts";
import { isFaulty, unreadKindsOf } from "../cluster/objects.ts";
import { findSecretFaults } from "../cluster/secrets.ts";
import type { Check, Finding, DoctorContext } from "./check.ts";

/** How many log lines to read and to show. FACE's fatal line is its last, but a stack trace may follow it. */
const LINES = { read: 200, shown: 8 };

export const checkSecrets: Check = async (context) => {
  const { installation, plan, deployed } = context;
  const makers = plan.entries.flatMap(({ object }) =>
    ["Secret", "ExternalSecret"].includes(object.kind) ? `${namespaceOf(object)}/${object.metadata.name}` : [],
  );
  const isComing = (namespace: string, name: string): boolean => !deployed && makers.includes(`${namespace}/${name}`);
  const faults = await findSecretFaults(installation, plan, plan.pods, isComing);
  return [...faults.map((what) => ({ what })), ...(await findAbsentCertificates(context))];
};

/** Finds Ingresses whose TLS Secret is missing. A controller then serves its own certificate, and only logs that. */
async function findAbsentCertificates({ installation, plan }: DoctorContext): Promise<Finding[]> {
  const findings: Finding[] = [];
  if (plan.declared.some(({ object }) => object.kind === "Certificate")) return findings;
  for (const { object } of plan.declared.filter((declared) => declared.object.kind === "Ingress")) {
    if (Object.keys(object.metadata.annotations ?? {}).some((key) => key.startsWith("cert-manager.io/"))) continue;
    for (const { secretName: name } of (object.spec as V1IngressSpec).tls ?? []) {
      if (!name || (await installation.get({ ...SECRETS, namespace: namespaceOf(object) }, name))) continue;
      const what = `Secret ${name}, the certificate of ${idOf(object)}, does not exist.`;
      findings.push({ what, fix: `Supply it in the namespace ${namespaceOf(object)}.` });
    }
  }
  return findings;
}

export const checkObjects: Check = ({ stack, deployed, objects, workloads }) => {
  const fix = `Put back what the stack declares: facectl up ${stack} --refresh`;
  if (!deployed) {
    const what = "The workloads run, but the stack has no record: no update has succeeded, or someone deleted it.";
    return Promise.resolve(workloads.every(isSettled) ? [{ what, fix }] : undefined);
  }
  // The Secrets have a check of their own.
  const faulty = objects.filter((object) => isFaulty(object) && !object.resource.startsWith("Secret/"));
  const unread = unreadKindsOf(objects);
  return Promise.resolve([
    ...faulty.map(({ resource, state, message = "" }) => ({
      what: state === "Edited" ? `${resource}: ${message}` : message,
      fix: state === "NotReady" ? `Read what its controller says: kubectl describe ${resource}` : fix,
    })),
    ...(unread.length > 0 ? [{ unchecked: `You may not read these kinds: ${unread.join(", ")}.` }] : []),
  ]);
};

/** Reports unhealthy workloads. Those that are only waiting come last, as they likely wait for a failed one. */
export const checkWorkloads: Check = async (context) => {
  const { workloads, deployed } = context;
  const present = workloads.filter(({ phase }) => deployed ?? phase !== "Absent");
  if (present.length === 0) return undefined;
  const rank = ({ reason = "" }: WorkloadState): number => Number(reason.startsWith("Waiting"));
  const unhealthy = present.filter((workload) => !isSettled(workload)).sort((a, b) => rank(a) - rank(b));
  return Promise.all(unhealthy.map((workload) => examine(workload, context)));
};

async function examine(workload: WorkloadState, { installation, plan, stack }: DoctorContext): Promise<Finding> {
  const { name, namespace, phase, reason, message = "", pods } = workload;
  const [log, warnings] = await Promise.all([
    failingLogOf(installation, workload, LINES.read),
    listWarnings(installation, namespace),
  ]);
  const details = [
    ...warningsOf(pods, warnings ?? [])
      .slice(-3)
      .map((event) => `Event ${event.reason ?? ""}: ${event.message ?? ""}`),
    ...log.slice(-LINES.shown).map((line) => `| ${line}`),
  ];
  const errors = plan.systems.flatMap(({ bootErrors = [] }) => bootErrors);
  const known = log.map((line) => errors.find(({ pattern }) => pattern.test(line))).findLast(Boolean);
  if (known) return { what: `${name} does not boot: ${known.cause}.`, fix: known.fix, details };
  const fix =
    reason === "ProbeFailing"
      ? "Correct the probe's path or port, or mend what the program is waiting for."
      : reason?.startsWith("Waiting")
        ? `Give it a moment, and follow it with: facectl status ${stack} --watch`
        : phase === "Absent" || phase === "Stopped"
          ? `Deploy what the stack declares: facectl up ${stack} --refresh`
          : undefined;
  return { what: `${name} is ${phase}${reason ? ` (${reason})` : ""}. ${message}`.trim(), fix, details };
}

/** Checks the replica of each database, and the claim that the database is on. */
export const checkData: Check = ({ workloads, plan }) => {
  const holders = plan.pods.filter(({ object }) =>
    plan.systems.some((system) => system.dataLocationsOf?.({ workload: object }).length),
  );
  if (
    !workloads.some(({ name, pods }) => pods.length > 0 && holders.some(({ object }) => object.metadata.name === name))
  )
    return Promise.resolve(undefined);
  const faults = workloads.flatMap(({ name, remarks }) =>
    remarks.flatMap(({ isFault, reason, message }) => (isFault ? { what: `${name} (${reason}): ${message}` } : [])),
  );
  return Promise.resolve(faults);
};

export const checkLastDeploy: Check = ({ deployed, unfinished }) =>
  Promise.resolve(deployed && (unfinished ? [{ what: unfinished.what, fix: unfinished.next }] : []));
