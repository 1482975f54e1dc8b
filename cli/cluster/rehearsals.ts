/** Stores and formats a stack's rehearsal results, and decides whether one qualifies a release for promotion. */
import { CONFIG_MAPS } from "../../lib/kube/types.ts";
import { describeRelease, isSameImage, type Release } from "../../model/config/release.ts";
import { RECORD_NAME } from "../../model/plan/record.ts";
import * as record from "../../model/stack/rehearsal.ts";
import type { StackConfig } from "../../model/stack/stack.ts";
import { valueAt } from "../../model/values/problem.ts";
import { describeBytes } from "../../model/values/quantity.ts";
import { STYLES } from "../output/style.ts";
import { describeAge } from "../output/age.ts";
import type { LiveInstallation } from "./live-installation.ts";

async function readRehearsals(installation: LiveInstallation, namespace: string): Promise<record.Rehearsal[]> {
  const kept = await installation.get({ ...CONFIG_MAPS, namespace }, record.REHEARSALS_NAME);
  return record.readRehearsals(valueAt(kept, ["data", record.REHEARSALS_KEY]) as string | undefined);
}

/** Saves a rehearsal's result in a ConfigMap that the record owns, so that both are deleted together. */
export async function keepRehearsal(
  installation: LiveInstallation,
  namespace: string,
  added: record.Rehearsal,
): Promise<void> {
  const collection = { ...CONFIG_MAPS, namespace };
  const name = record.REHEARSALS_NAME;
  const uid = (await installation.get(collection, RECORD_NAME))?.metadata.uid;
  const type = { apiVersion: "v1", kind: "ConfigMap" };
  await installation.client.apply(collection, name, {
    ...type,
    metadata: { name, namespace, ownerReferences: [{ ...type, name: RECORD_NAME, uid }] },
    data: { [record.REHEARSALS_KEY]: record.withRehearsal(await readRehearsals(installation, namespace), added) },
  });
}

/** Finds the newest rehearsal of `release`, comparing only the images of the system that was copied. */
export async function findRehearsal(
  installation: LiveInstallation,
  release: Release,
): Promise<record.Rehearsal | undefined> {
  const all = await Promise.all(installation.namespaces.map((namespace) => readRehearsals(installation, namespace)));
  return all
    .flat()
    .findLast(({ candidate }) =>
      Object.entries(candidate.release).every(([key, image]) => isSameImage(image, release[key] ?? "")),
    );
}

/** Says why a rehearsal does not qualify its release for promotion. Gives undefined if it does. */
export function whyNotQualified({ candidate, backup }: record.Rehearsal, config: StackConfig): string | undefined {
  if (!candidate.passed) return `it failed on backup ${backup.id}`;
  const age = Date.now() - Date.parse(backup.startedAt);
  const hours = config.promotion?.backupAgeHours ?? 0;
  if (!(age <= hours * 3_600_000))
    return `it passed on a backup that is ${describeAge(age)} old, and ${hours}h is the most`;
  const untried = config.systems
    .flatMap((system) => system.checksOf?.(config) ?? [])
    .find(({ name }) => !candidate.checks.some((result) => result.name === name));
  return untried && `it passed without the check ${untried.name}`;
}

export function formatRehearsal(stack: string, rehearsal: record.Rehearsal, format: keyof typeof STYLES): string {
  const { backup, restoreSeconds, candidate, rollback } = rehearsal;
  const style = STYLES[format];
  const { quote, strong } = style;
  const describe = ({ readySeconds, cause = "", checks }: record.Boot): string[] => [
    readySeconds === undefined
      ? `The built-in checks ${strong("failed")}: ${quote(cause)}`
      : `Ready in ${readySeconds} s, and the built-in checks passed.`,
    ...checks.map((result) =>
      result.passed
        ? `The check ${quote(result.name)} passed in ${result.seconds} s.`
        : `The check ${quote(result.name)} ${strong("failed")}: ${quote(result.cause ?? "")}`,
    ),
  ];
  const restored = `Backup ${quote(backup.id)} of ${describeBytes(backup.bytes)} was restored in ${restoreSeconds} s.`;
  const sections = [
    { heading: `Release ${quote(describeRelease(candidate.release))}`, items: [restored, ...describe(candidate)] },
    ...(rollback ? [rollback] : []).map((boot) => ({
      heading: `A plain rollback to ${quote(describeRelease(boot.release))} would ${boot.passed ? "work" : "NOT work"}`,
      items: describe(boot),
    })),
  ];
  return [
    style.title(`Rehearsal on a copy of ${quote(stack)}: ${candidate.passed ? "passed" : "FAILED"}`),
    ...sections.map((section) => style.section(section, 4000)),
  ].join("\n\n");
}
