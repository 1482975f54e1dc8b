/** A stack's settings as a deploy saves them, and which of them a rollback takes back. */
import type { System } from "../plan/types.ts";
import { differences } from "../values/differences.ts";
import { digestOf } from "../values/digest.ts";
import { isRecord } from "../values/json.ts";
import { valueAt } from "../values/problem.ts";
import { keysOfSetting, valuesOf } from "./edit.ts";
import { secretSettingsOf, settingsOf, typedSetting, type RawConfig } from "./parse.ts";

/**
 * A stack's settings by key, without `images`. A secret is there only as a hash of its ciphertext, which tells whether
 * it was set anew.
 */
export type Settings = Readonly<Record<string, unknown>>;

/** A rollback keeps where a stack is deployed, when and from whom it takes releases, and what it has agreed to give up. */
const ROLLBACK_KEEPS =
  /^(cluster|crds|environment|abandon|promotion|signatures)$|^(\w+\.)?(namespace|existingSecrets|externalSecrets)$/;

/** `raw` is the merged config of all the stack's files. `text` is its own file, which alone has secrets. */
export function settingsIn(raw: RawConfig, text: string, systems: readonly System[]): Settings {
  const written = valuesOf(text);
  const plain = Object.entries(settingsOf(systems)).map(([key, schema]) => [key, typedSetting(key, raw[key], schema)]);
  const secrets = [...secretSettingsOf(systems).keys()].map((key) => {
    const value = valueAt(written, keysOfSetting(text, key));
    return [key, value === undefined ? undefined : digestOf(value)];
  });
  return JSON.parse(JSON.stringify({ ...Object.fromEntries([...plain, ...secrets]), images: undefined })) as Settings;
}

/** The dotted keys at which two sets of settings differ. `promotion` is left out, since it deploys nothing. */
export function changedSettings(before: Settings, after: Settings): string[] {
  return differences(before, after).flatMap((steps) => (steps[0] === "promotion" ? [] : steps.join(".")));
}

/** The settings for a rollback: `saved`, with the keys, secrets, data location and claim sizes of `current`. */
export function settingsGoingBack(current: Settings, saved: Settings, systems: readonly System[]): Settings {
  const secrets = secretSettingsOf(systems);
  const patterns = [ROLLBACK_KEEPS, ...systems.flatMap(({ rollbackKeeps }) => rollbackKeeps?.settings ?? [])];
  const isKept = (path: string): boolean => secrets.has(path) || patterns.some((pattern) => pattern.test(path));
  const holdsData = (path: string): boolean =>
    systems.some(({ section, rollbackKeeps }) => section.join(".") === path || rollbackKeeps?.workloads?.test(path));

  const merge = (now: unknown, then: unknown, path: string): unknown => {
    if (isKept(path)) return now;
    if (holdsData(path) && (now === undefined || then === undefined)) return now ?? then;
    if (path.endsWith(".env") && (Array.isArray(now) || Array.isArray(then))) {
      const variables = (list: unknown, kept: boolean): unknown[] =>
        ((list ?? []) as { name: string }[]).filter(({ name }) => isKept(`${path}.${name}`) === kept);
      if (differences(variables(now, true), variables(then, true)).length === 0) return then;
      return [...variables(then, false), ...variables(now, true)];
    }
    if (!isRecord(now) && !isRecord(then)) return then;
    const [current = {}, old = {}] = [now, then].map((value) => (isRecord(value) ? value : undefined));
    const fields = Object.keys({ ...old, ...current })
      .map((key) => [key, merge(current[key], old[key], `${path}.${key}`)] as const)
      .filter(([, value]) => value !== undefined);
    return then === undefined && fields.length === 0 ? undefined : Object.fromEntries(fields);
  };
  // A system that has been switched off since stays off.
  const keys = [...Object.keys(settingsOf(systems)), ...secrets.keys()];
  const merged = keys.map((key) => [key, merge(current[key], saved[key], key)] as const);
  return Object.fromEntries(merged.filter(([, value]) => value !== undefined));
}
