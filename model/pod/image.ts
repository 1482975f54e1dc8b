import { UNKNOWN } from "../kube/manifest.ts";

export const PULL_POLICIES = ["Always", "IfNotPresent", "Never"] as const;
export type PullPolicy = (typeof PULL_POLICIES)[number];

/** How every pod of an installation gets its images. */
export interface Pulling {
  /** Overrides the default: `Always` for a tag, `IfNotPresent` for a digest. */
  imagePullPolicy?: PullPolicy;
  /** Names of registry Secrets. */
  imagePullSecrets?: readonly string[];
}

export interface ImageParts {
  repository: string;
  tag?: string;
  digest?: string;
}

export function parseImage(reference: string): ImageParts {
  const [, repository = reference, tag, digest] =
    /^(.+?)(?::([^:/@]+))?(?:@(sha256:[0-9a-f]{64}))?$/.exec(reference) ?? [];
  return { repository, tag, digest };
}

/** Gives an image reference with its registry, filling in the default as Docker does. */
export function qualified(reference: string): string {
  const full = /^([^/]*[.:][^/]*|localhost)\//.test(reference) ? reference : `docker.io/${reference}`;
  return full.replace(/^docker\.io\/(?=[^/]+$)/, "docker.io/library/");
}

/** `mirrors` maps a registry, or a folder of one, to its mirror. The longest prefix that matches wins. */
export function mirrored(reference: string, mirrors: Readonly<Record<string, string>> = {}): string {
  const full = qualified(reference);
  const [best] = Object.entries(mirrors)
    .filter(([prefix]) => full.startsWith(`${prefix}/`))
    .sort(([a], [b]) => b.length - a.length);
  return best && reference !== UNKNOWN ? best[1] + full.slice(best[0].length) : reference;
}

export function isPinned(reference: string): boolean {
  return parseImage(reference).digest !== undefined;
}

export function imageFields(image: string, pulling: Pulling): { image: string; imagePullPolicy: PullPolicy } {
  return { image, imagePullPolicy: pulling.imagePullPolicy ?? (isPinned(image) ? "IfNotPresent" : "Always") };
}

export function pullSecretRefs(pulling: Pulling): { name: string }[] {
  return (pulling.imagePullSecrets ?? []).map((name) => ({ name }));
}
