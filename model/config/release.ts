/**
 * A release is the value of `face:images`, and any image that is set elsewhere. Under the key `build` it also has
 * `face:build`, unless that is the default.
 */
import { parseImage, qualified, type ImageParts } from "../pod/image.ts";

export type Release = Readonly<Record<string, string>>;

export function withoutBuild({ build, ...images }: Release): Release {
  return images;
}

export function withBuildOf(release: Release, { build }: Release): Release {
  return { ...withoutBuild(release), ...(build !== undefined && { build }) };
}

/** Compares digests if both images have one, whatever the repository: each stack may pull from its own mirror. */
export function isSameImage(a: string, b: string): boolean {
  const first = parseImage(qualified(a));
  const second = parseImage(qualified(b));
  if (first.digest && second.digest) return first.digest === second.digest;
  return first.repository === second.repository && first.tag === second.tag;
}

export function isSameRelease(a: Release, b: Release): boolean {
  return Object.keys({ ...a, ...b }).every((key) => isSameImage(a[key] ?? "", b[key] ?? ""));
}

/** Gives `release` with the digests of `from`, each beside the tag that it has there. */
export function withDigestsOf(release: Release, from: Release): Release {
  const moved = Object.entries(release).map(([key, image]) => {
    const { repository, digest: had } = parseImage(image);
    const { tag, digest } = parseImage(from[key] ?? "");
    return [key, digest && digest !== had ? `${repository}${tag ? `:${tag}` : ""}@${digest}` : image];
  });
  return Object.fromEntries(moved) as Release;
}

/** Formats a release as briefly as a table needs: its distinct tags, or the digest of an image that has none. */
export function abridgeRelease(release: Release): string {
  const versions = Object.values(withoutBuild(release))
    .map(parseImage)
    .map(({ tag, digest }) => tag ?? digest?.slice(7, 15) ?? "latest");
  return [...new Set(versions)].join(", ") + (release.build ? ` (${release.build})` : "");
}

/** Formats a release, as in `backend 1.4.2@3f2a9c01d4e5, frontend 1.4.2`. */
export function describeRelease(release: Release): string {
  const short = ({ tag, digest }: ImageParts): string =>
    [tag, digest?.slice(7, 19)].filter(Boolean).join("@") || "latest";
  const images = Object.entries(withoutBuild(release)).map(([key, image]) => `${key} ${short(parseImage(image))}`);
  return [...images, ...(release.build ? [`build ${release.build}`] : [])].join(", ");
}
