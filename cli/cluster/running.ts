/** Which images of a release a stack's pods run, and since when. */
import { readySince } from "../../lib/kube/rollout.ts";
import { isSameImage, type Release } from "../../model/config/release.ts";
import { mirrored, parseImage } from "../../model/pod/image.ts";
import type { WorkloadState } from "./workloads.ts";

export interface RunningImage {
  key: string;
  /** The image with its digest. It is undefined for a tag that the pods do not resolve to a single digest. */
  pinned?: string;
  /** The time since which a pod has been Ready on this image without a break. It is undefined if none is Ready. */
  readySince?: number;
}

export interface Running {
  /** The release's images that some workload should run. */
  images: RunningImage[];
  /** Why the pods do not run exactly the release, if they do not. */
  mismatch?: string;
}

/** Gives the images whose digest is known, as a release. */
export function pinnedOf(images: readonly RunningImage[]): Release {
  return Object.fromEntries(images.flatMap(({ key, pinned }) => (pinned ? [[key, pinned] as const] : [])));
}

/** Compares the pods with `release`. The workloads' Plan must have been made with `release` and `mirrors`. */
export function readRunning(workloads: readonly WorkloadState[], release: Release, mirrors?: Release): Running {
  const mismatches: string[] = [];
  const images = Object.entries(release).flatMap(([key, image]): RunningImage[] => {
    const pulled = mirrored(image, mirrors);
    const wanted = parseImage(image).digest;
    const uses = workloads.flatMap((workload) =>
      Object.keys(workload.planned).flatMap((name) => (workload.planned[name] === pulled ? { workload, name } : [])),
    );
    const containers = uses.flatMap(({ workload, name }) =>
      workload.current.flatMap((pod) => {
        // A webhook may point a pod at a mirror, so only another digest makes it another image.
        const given = parseImage(pod.spec?.containers.find((container) => container.name === name)?.image ?? "").digest;
        const isSwapped = given && wanted && given !== wanted;
        if (isSwapped || !isSameImage(workload.deployed[name] ?? "", pulled)) {
          mismatches.push(`pod ${pod.metadata.name} runs another ${key} image than the release has`);
          return [];
        }
        const imageId = pod.status?.containerStatuses?.find((status) => status.name === name)?.imageID ?? "";
        return { digest: parseImage(imageId).digest, since: readySince(pod) };
      }),
    );
    const [digest, ...others] = new Set(containers.map((container) => container.digest));
    const resolved = digest && others.length === 0 ? `${image}@${digest}` : undefined;
    const times = containers.flatMap(({ since }) => since ?? []);
    const runningImage = {
      key,
      pinned: wanted ? image : resolved,
      readySince: times.length > 0 ? Math.min(...times) : undefined,
    };
    return uses.length > 0 ? [runningImage] : [];
  });
  return { images, mismatch: mismatches[0] };
}
