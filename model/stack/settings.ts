/** A stack's settings as a deploy saves them, and which of them a rollback takes back. */
import type { System } from "../plan/types.ts";
import { differences } from "../values/differences.ts";
import { digestOf } from "../values/digest.ts";
import { isRecord } from "../values/json.ts";
import { valueAt } from "../values/problem.ts";
import { keysOfSetting, valuesOf } from "./edit.ts";
import { secretSettingsOf, settingsOf, typedSetting, type RawConfig } from "./parse.ts";

/**
 * By key, what the file says, but for `images`. A secret is there only as a hash of its ciphertext, which tells
 * whether it was set anew.
 */
export type Settings = Readonly<Record<string, unknown>>;

/** Where a stack is, when it takes releases, and what it has agreed to give up, is never an earlier deploy's to say. */
const ROLLBACK_KEEPS =
  /^(cluster|crds|environment|abandon|promotion)$|^(\w+\.)?(namespace|existingSecrets|externalSecrets)$/;

/** `raw` is what all the stack's files say, and `text` is its own, which alone has secrets. */
export function settingsIn(raw: RawConfig, text: string, systems: readonly System[]): Settings {
  const written = valuesOf(text);
  const plain = Object.entries(settingsOf(systems)).map(([key, schema]) => [key, typedSetting(key, raw[key], schema)]);
  const secrets = [...secretSettingsOf(systems).keys()].map((key) => {
    const value = valueAt(written, keysOfSetting(text, key));
    return [key, value === undefined ? undefined : digestOf(value)];
  });
  return JSON.parse(JSON.stringify({ ...Object.fromEntries([...plain, ...secrets]), images: undefined })) as Settings;
}

/** The places where two sets of settings differ, each as its keys with dots between them. A freeze deploys nothing. */
export function changedSettings(before: Settings, after: Settings): string[] {
  return differences(before, after).flatMap((steps) => (steps[0] === "promotion" ? [] : steps.join(".")));
}

/** `saved`, but with what `current` says of keys, secrets, the place of the data and the size of a claim. */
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
      const those = (list: unknown, rollbackKeeps: boolean): unknown[] =>
        ((list ?? []) as { name: string }[]).filter(({ name }) => isKept(`${path}.${name}`) === rollbackKeeps);
      if (differences(those(now, true), those(then, true)).length === 0) return then;
      return [...those(then, false), ...those(now, true)];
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
