/** Compares image tags that are versions, such as `1.4.2`, `v2.0`, `1.5.0-rc.1` and `24-alpine`. */

interface Version {
  numbers: string;
  prerelease?: string;
  /** Two tags can be compared only if this is equal: their prefix, how many numbers they have, and their variant. */
  form: string;
}

const TAG = /^(v?)(\d+(?:\.\d+){0,3})(?:-((?:alpha|beta|dev|pre|rc)[.\d]*))?(-[\w.-]+)?$/;

const { compare } = new Intl.Collator("en", { numeric: true });

function readVersion(tag: string): Version | undefined {
  const [, prefix = "", numbers, prerelease, variant = ""] = TAG.exec(tag) ?? [];
  if (numbers === undefined) return undefined;
  // A date or a build's number, such as 20270131, is no successor of 24.
  const pattern = numbers.replace(/^\d{5,}/, "N").replace(/\d+/g, "n");
  return { numbers, prerelease, form: prefix + pattern + variant };
}

function compareVersions(a: Version, b: Version): number {
  const byStability = Number(!a.prerelease) - Number(!b.prerelease);
  return compare(a.numbers, b.numbers) || byStability || compare(a.prerelease ?? "", b.prerelease ?? "");
}

/** Gives the later tags of the same form, the newest first. A prerelease counts only after another prerelease. */
export function newerTags(current: string, tags: readonly string[]): string[] {
  const now = readVersion(current);
  const later = tags.flatMap((tag) => {
    const version = readVersion(tag);
    if (!now || version?.form !== now.form || (version.prerelease && !now.prerelease)) return [];
    return compareVersions(version, now) > 0 ? [{ tag, version }] : [];
  });
  return later.sort((a, b) => compareVersions(b.version, a.version)).map(({ tag }) => tag);
}
