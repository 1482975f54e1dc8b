/** Keeps secrets out of what is shown: those that are known, and whatever looks like one. */
import { isRecord } from "./json.ts";

export const HIDDEN = "[secret]";

/** This matches more names than any rule does, since hiding too much costs little. */
const SECRET_NAME = /passw|secret|token(?!s)|credential|(^|[^a-z])(pass|pwd|key|apikey|kek|license|dsn|auth)$|KEK_/i;
/** Fields with these names hold the name of a Secret or of one of its keys, or a switch, and are not hidden. */
const REFERENCE = /^(key|secretName|tlsSecret|existingSecrets|imagePullSecrets|\w+SecretName)$/;
const IN_TEXT = [
  /(?<=:\/\/[^/\s:@]{0,200}:)[^/\s]+(?=@)/g,
  /(?<=(?:passw(?:or)?d|secret|token|key|signature|sig)=)[^\s&;"']+/gi,
  /(?<=\b(?:Bearer|Basic) )[\w.~+/=-]{12,}/g,
];

/** Marks a value that Pulumi keeps as a secret. */
const PULUMI_SIGNATURE = "4dabf18193072939515e22adb298388d";

export function isPulumiSecret(value: unknown): boolean {
  return value === HIDDEN || (isRecord(value) && PULUMI_SIGNATURE in value);
}

/** Gives `value` with each text that may be a secret hidden. `steps` is the path to `value`. */
export function masked(value: unknown, steps: readonly (string | number)[] = []): unknown {
  if (isPulumiSecret(value)) return HIDDEN;
  if (typeof value === "string") return isSecretAt(steps) ? HIDDEN : maskText(value);
  if (Array.isArray(value))
    return value.map((item: unknown) => masked(item, isRecord(item) ? [...steps, String(item.name)] : steps));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, masked(inner, [...steps, key])]));
}

/** The texts within `value` that `masked` hides as a whole. */
export function secretsIn(value: unknown, shown = masked(value)): string[] {
  if (typeof value === "string") return shown === HIDDEN ? [value] : [];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    secretsIn(inner, (shown as Record<string, unknown>)[key] ?? null),
  );
}

/** A variable or a header has its name one step before its `value`. */
function isSecretAt(steps: readonly (string | number)[]): boolean {
  const last = String(steps.at(-1) ?? "");
  if (last === "value") return SECRET_NAME.test(String(steps.at(-2) ?? ""));
  // An ExternalSecret names the keys that it fills in `data[].secretKey`.
  if (last === "secretKey" && steps.at(-3) === "data") return false;
  return SECRET_NAME.test(last) && !REFERENCE.test(last);
}

function maskText(text: string): string {
  return IN_TEXT.reduce((hidden, pattern) => hidden.replace(pattern, HIDDEN), text);
}

/** Gives `value` with `redact` applied to each text in it. */
export function redacted(value: unknown, redact: (text: string) => string = maskText): unknown {
  return JSON.parse(JSON.stringify(value), (_key, value: unknown) =>
    typeof value === "string" ? redact(value) : value,
  );
}

/** Hides `secrets` in any text, also encoded or line by line, and then whatever else looks like a secret. */
export function redactor(secrets: readonly Buffer[]): (text: string) => string {
  const forms = secrets.flatMap((bytes) => {
    const text = bytes.toString().trim();
    const decoded = /^[A-Za-z0-9+/]{20,}=*$/.test(text) ? [Buffer.from(text, "base64").toString("hex")] : [];
    const encoded = (["base64", "base64url", "hex"] as const).map((encoding) => bytes.toString(encoding));
    const parts = text.split(/[\s,]+/).filter((part) => part.length >= 16);
    return [text, JSON.stringify(text).slice(1, -1), encodeURIComponent(text), ...encoded, ...decoded, ...parts];
  });
  const patterns = [...new Set(forms)]
    .filter(Boolean)
    .sort((a, b) => b.length - a.length)
    .map((form) => ({ length: form.length, source: form.replace(/[^\w\s]/g, "\\$&") }))
    // A short secret is matched only as a whole word, or it would garble every word that contains it.
    .map(({ length, source }) => (length < 8 ? `(?<!\\w)${source}(?!\\w)` : source));
  const known = patterns.length > 0 ? RegExp(patterns.join("|"), "g") : undefined;
  return (text) => maskText(known ? text.replace(known, HIDDEN) : text);
}
