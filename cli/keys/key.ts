/** `facectl key`: a copy of the envelope keys that depends on neither the cluster nor the state. */
import { readFileSync, writeFileSync } from "node:fs";
import { parseEnv } from "node:util";
import { decode } from "../../lib/project.ts";
import { SECRETS as SECRET_TYPE, secretValue } from "../../lib/kube/types.ts";
import type { FaceConfig } from "../../model/face/config.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { fingerprintOf, retiredFingerprintsOf, splitKeys } from "../../model/face/secrets/envelope-key.ts";
import type { StackConfig } from "../../model/stack/stack.ts";
import { LiveInstallation } from "../cluster/live-installation.ts";
import type { StackOptions } from "../cluster/session.ts";
import { Engine } from "../project/engine.ts";
import { cannotRun, EXIT, refuse, type ExitCode } from "../output/failure.ts";
import { printResult } from "../output/result.ts";
import { envelopeKeysIn } from "../project/state-keys.ts";
import { requireConfig } from "../project/stacks.ts";

export interface KeyOptions extends StackOptions {
  from?: "cluster" | "state";
}

interface Keys {
  current: string;
  earlier: string[];
  fingerprint: string;
}

/** The secret setting that has the keys which came with a restore. */
export const RESTORED_KEYS = "restoredEnvelopeKeys";

const { name, key, retired } = SECRETS.envelope;

/** Writes the keys in the format of `kubectl create secret generic --from-env-file`, so facectl is not needed. */
export async function exportKeys(file: string, { cwd, stack, from, json }: KeyOptions): Promise<ExitCode> {
  const config = await requireFace(cwd, stack);
  const keys = await (from === "state" ? readKeysInState(cwd, stack) : readKeys(config));
  const { current, fingerprint } = keys;
  const restored = config.givenSecrets.includes(RESTORED_KEYS)
    ? splitKeys(await new Engine(cwd, stack).setting(RESTORED_KEYS))
    : [];
  const earlier = [...new Set([...keys.earlier, ...restored])];
  const lines = [
    `# The envelope keys of FACE in ${config.namespace}. The current one is ${fingerprint}.`,
    `${key}=${current}`,
    ...(earlier.length > 0 ? [`${retired}=${earlier.join(",")}`] : []),
  ];
  try {
    writeFileSync(file, `${lines.join("\n")}\n`, { mode: 0o600, flag: "wx", flush: true });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    cannotRun(`${file} exists, and may be the only copy of a key, so it is not overwritten. Name another file.`);
  }
  // The generation is counted from the keys, since one that is only in the stack file is not in this copy.
  const generation = config.existingSecrets.includes(name) ? 1 : earlier.length - restored.length + 1;
  const advice = `Wrote ${describeCount(earlier.length + 1)} to ${file}. Keep it offline, apart from the data, and record it in the stack:

  pulumi config set --stack ${stack} --path face:envelopeKey.escrowed.generation ${generation}
  pulumi config set --stack ${stack} --path face:envelopeKey.escrowed.fingerprint ${fingerprint}`;
  printResult({ json }, { ok: true, stack, file, keys: earlier.length + 1, generation, fingerprint }, advice);
  return EXIT.ok;
}

export async function verifyKeys(file: string, { cwd, stack, json }: KeyOptions): Promise<ExitCode> {
  const inFile = retiredFingerprintsOf(readKeyFile(file).join());
  const config = await requireFace(cwd, stack);
  const { earlier, fingerprint } = await readKeys(config);
  const missing = [fingerprint, ...retiredFingerprintsOf(earlier.join())].filter((needed) => !inFile.includes(needed));
  if (missing.length > 0)
    refuse(`${file} lacks the key ${missing.join(" and ")}. Make a new copy with facectl key export.`);

  const recorded = config.envelopeKey.escrowed?.fingerprint;
  if (recorded !== undefined && recorded !== fingerprint)
    refuse(
      `${file} is whole, but face:envelopeKey.escrowed records another key. Set its fingerprint to ${fingerprint}.`,
    );
  const text = `${file} holds the cluster's ${describeCount(earlier.length + 1)}. The current one is ${fingerprint}.`;
  printResult({ json }, { ok: true, stack, file, keys: earlier.length + 1, fingerprint }, text);
  return EXIT.ok;
}

export function readKeyFile(file: string): string[] {
  const kept = parseEnv(decode(readFileSync(file))) as Record<string, string | undefined>;
  return splitKeys(`${kept[key] ?? ""},${kept[retired] ?? ""}`);
}

async function requireFace(cwd: string, stack: string): Promise<FaceConfig & StackConfig> {
  const config = await requireConfig(cwd, stack);
  if ("tenant" in config) return config as FaceConfig & StackConfig;
  refuse(`Stack ${stack} has no face:tenant, and so no FACE and no envelope key.`);
}

async function readKeysInState(cwd: string, stack: string): Promise<Keys> {
  const installations = envelopeKeysIn(await new Engine(cwd, stack).state({ showSecrets: true }));
  const [earlier = [], ...others] = installations.values();
  const current = earlier.pop() ?? "";
  const fingerprint = fingerprintOf(current);
  if (fingerprint && others.length === 0) return { current, earlier, fingerprint };
  const what = fingerprint ? `the keys of several installations (${[...installations.keys()].join(", ")})` : "no key";
  refuse(`The state of ${stack} holds ${what}. Leave out --from to read the cluster's.`);
}

async function readKeys(config: FaceConfig & StackConfig): Promise<Keys> {
  const installation = await LiveInstallation.connect(config);
  const secret = await installation.get({ ...SECRET_TYPE, namespace: config.namespace }, name);
  const current = secretValue(secret, key)?.trim() ?? "";
  const fingerprint = fingerprintOf(current);
  if (!fingerprint)
    refuse(
      `Secret ${name} in ${config.namespace} holds no valid key. Deploy the stack, restore the key, or export it with --from state.`,
    );
  return { current, fingerprint, earlier: splitKeys(secretValue(secret, retired) ?? "") };
}

function describeCount(keys: number): string {
  return `${keys} envelope ${keys === 1 ? "key" : "keys"}`;
}

/** Gives the fingerprint of every envelope key that the cluster has. */
export async function readFingerprints(config: FaceConfig & StackConfig): Promise<string[]> {
  const { current, earlier } = await readKeys(config);
  return retiredFingerprintsOf([current, ...earlier].join());
}
