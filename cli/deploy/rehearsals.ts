/** The rehearsals that a stack has on record: how they are kept and shown, and whether one vouches for a release. */
import { CONFIG_MAPS } from "../../lib/kube/types.ts";
import { describeRelease, isSameImage, type Release } from "../../model/config/release.ts";
import { RECORD_NAME } from "../../model/plan/record.ts";
import * as record from "../../model/stack/rehearsal.ts";
import type { StackConfig } from "../../model/stack/stack.ts";
import { valueAt } from "../../model/values/problem.ts";
import { describeBytes } from "../../model/values/quantity.ts";
import { STYLES } from "../preview/style.ts";
import { describeAge } from "./age.ts";
import type { LiveInstallation } from "./live-installation.ts";

async function readRehearsals(installation: LiveInstallation, namespace: string): Promise<record.Rehearsal[]> {
  const kept = await installation.get({ ...CONFIG_MAPS, namespace }, record.REHEARSALS_NAME);
  return record.readRehearsals(valueAt(kept, ["data", record.REHEARSALS_KEY]) as string | undefined);
}

/** They end with the record. */
export async function keepRehearsal(
  installation: LiveInstallation,
  namespace: string,
  added: record.Rehearsal,
): Promise<void> {
  const [collection, name] = [{ ...CONFIG_MAPS, namespace }, record.REHEARSALS_NAME];
  const uid = (await installation.get(collection, RECORD_NAME))?.metadata.uid;
  const type = { apiVersion: "v1", kind: "ConfigMap" };
  await installation.client.apply(collection, name, {
    ...type,
    metadata: { name, namespace, ownerReferences: [{ ...type, name: RECORD_NAME, uid }] },
    data: { [record.REHEARSALS_KEY]: record.withRehearsal(await readRehearsals(installation, namespace), added) },
  });
}

/** The newest rehearsal of `release`. It has only the images of the system that was copied. */
export async function findRehearsal(
  installation: LiveInstallation,
  release: Release,
): Promise<record.Rehearsal | undefined> {
  const all = await Promise.all(installation.namespaces.map((namespace) => readRehearsals(installation, namespace)));
  return all
    .flat()
    .findLast(({ candidate }) =>
      Object.entries(candidate.release).every(([key, own]) => isSameImage(own, release[key] ?? "")),
    );
}

/** Why it does not vouch for its release; undefined if it does. */
export function findFlaw({ candidate, backup }: record.Rehearsal, config: StackConfig): string | undefined {
  if (!candidate.passed) return `it failed on backup ${backup.id}`;
  const [age, hours] = [Date.now() - Date.parse(backup.startedAt), config.promotion?.backupAgeHours ?? 0];
  if (!(age <= hours * 3_600_000))
    return `it passed on a backup that is ${describeAge(age)} old, and ${hours}h is the most`;
  const untried = config.systems
    .flatMap((system) => system.checksOf?.(config) ?? [])
    .find(({ name }) => !candidate.checks.some((own) => own.name === name));
  return untried && `it passed without the check ${untried.name}`;
}

export function formatRehearsal(stack: string, rehearsal: record.Rehearsal, format: keyof typeof STYLES): string {
  const [{ backup, restoreSeconds, candidate, rollback }, style] = [rehearsal, STYLES[format]];
  const { quote, strong } = style;
  const describe = ({ readySeconds, cause = "", checks }: record.Boot): string[] => [
    readySeconds === undefined
      ? `The built-in checks ${strong("failed")}: ${quote(cause)}`
      : `Ready in ${readySeconds} s, and the built-in checks passed.`,
    ...checks.map((own) =>
      own.passed
        ? `The check ${quote(own.name)} passed in ${own.seconds} s.`
        : `The check ${quote(own.name)} ${strong("failed")}: ${quote(own.cause ?? "")}`,
    ),
  ];
  const restored = `Backup ${quote(backup.id)} of ${describeBytes(backup.bytes)} was restored in ${restoreSeconds} s.`;
  const sections = [
    { heading: `Release ${quote(describeRelease(candidate.release))}`, items: [restored, ...describe(candidate)] },
    ...(rollback ? [rollback] : []).map((own) => ({
      heading: `A plain rollback to ${quote(describeRelease(own.release))} would ${own.passed ? "work" : "NOT work"}`,
      items: describe(own),
    })),
  ];
  return [
    style.title(`Rehearsal on a copy of ${quote(stack)}: ${candidate.passed ? "passed" : "FAILED"}`),
    ...sections.map((section) => style.section(section, 4000)),
  ].join("\n\n");
}
