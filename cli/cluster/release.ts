/** Which release a stack's pods really run, and what is left of a deploy that went wrong. */
import { isReady } from "../../lib/kube/rollout.ts";
import { describeRelease, isSameImage, isSameRelease, withoutBuild, type Release } from "../../model/config/release.ts";
import { mirrored, parseImage } from "../../model/pod/image.ts";
import { hasSucceeded } from "../../model/stack/journal.ts";
import { planStack, releaseOf, type StackConfig } from "../../model/stack/stack.ts";
import { findUnresolved, type Deployed, type LiveInstallation } from "./live-installation.ts";
import { readWorkloads, type WorkloadState } from "./workloads.ts";

export interface Unfinished {
  /** What went wrong, in whole sentences. */
  what: string;
  /** The commands to go on with. */
  next: string;
}

/** Gives the Ready pods' images by release key, omitting keys with none. `workloads` must come from `config`. */
export function findRunning(
  workloads: readonly WorkloadState[],
  config: StackConfig,
  recorded: Release,
): Record<string, readonly string[]> {
  const pulled = (image: string): string => mirrored(image, config.pods?.registryMirror);
  const entries = Object.entries(releaseOf(config)).flatMap(([key, image]) => {
    const given = workloads.flatMap(({ planned, deployed, pods, current }) =>
      pods.filter(isReady).flatMap((pod) =>
        (pod.spec?.containers ?? []).flatMap(({ name, image: containerImage = "" }) =>
          // A webhook may point a pod at a mirror, which its Deployment does not show.
          planned[name] === pulled(image)
            ? ((current.includes(pod) ? deployed[name] : containerImage) ?? containerImage)
            : [],
        ),
      ),
    );
    const isLike = (one: string, other: string): boolean =>
      isSameImage(one, pulled(other)) || (!parseImage(one).digest && one.split("/").at(-1) === other.split("/").at(-1));
    const named = given.map(
      (givenImage) => [recorded[key], image].find((known) => known && isLike(givenImage, known)) ?? givenImage,
    );
    return named.length > 0 ? [[key, [...new Set(named)]] as const] : [];
  });
  return Object.fromEntries(entries);
}

/** The running images that differ from the record's. The record changes only when an update succeeds. */
export function unrecordedImagesIn(running: Record<string, readonly string[]>, recorded: Release): Release {
  return Object.fromEntries(
    Object.entries(running).flatMap(([key, images]) =>
      images.filter((image) => key in recorded && image !== recorded[key]).map((image) => [key, image]),
    ),
  );
}

/** Describes a deploy that failed or is under way. `tried` is the release that the cluster is trying to run. */
export function findUnfinished(stack: string, deployed: Deployed, tried: Release): Unfinished | undefined {
  const last = findUnresolved(deployed);
  const again = `facectl up ${stack}`;
  const canGoBack = deployed.journal.some(hasSucceeded) || !isSameRelease(tried, deployed.release);
  const next = `${canGoBack ? `To go back: facectl rollback ${stack}. ` : ""}To go on, mend the cause and run: ${again}`;
  if (last) {
    const deploy = `Deploy ${last.number}, of ${describeRelease(last.release)} by ${last.by} at ${last.at.replace(/\.\d+Z$/, "Z")},`;
    const ending = { failed: "failed", interrupted: "was interrupted" }[last.outcome as string];
    const what = `${deploy} ${ending ?? "is under way, or was killed"}.${last.cause ? ` ${last.cause}` : ""}`;
    return { what, next: ending ? next : `Wait for it if it runs. ${next}` };
  }
  if (isSameRelease(tried, deployed.release)) return undefined;
  return { what: `An update to ${describeRelease(tried)} is under way, or has failed.`, next };
}

/** Finds the release that the cluster is trying to run. After a failed update, the record has an older one. */
export async function findReleaseBeingLeft(installation: LiveInstallation, deployed: Deployed): Promise<Release> {
  const last = findUnresolved(deployed);
  if (last) return last.left ?? last.release;

  // An update made with pulumi alone leaves no entry: look for the file's release in what was applied.
  const inFile = releaseOf(installation.config);
  const changed = Object.entries(withoutBuild(inFile)).flatMap(([key, image]) =>
    isSameImage(image, deployed.release[key] ?? "") ? [] : image,
  );
  const workloads = changed.length > 0 ? await readWorkloads(installation, planStack(installation.config)) : [];
  const isTried = workloads.some(
    ({ planned, drifted }) =>
      !drifted && Object.values(planned).some((plannedImage = "") => changed.includes(plannedImage)),
  );
  return isTried ? inFile : deployed.release;
}
