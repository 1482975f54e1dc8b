import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { restoreSpellings } from "../model/config/as-typed.ts";
import { ENCRYPTED, formatProblems, parseConfig, SECRET_SETTINGS, type RawConfig } from "../model/config/parse.ts";
import { readStackFile } from "../model/config/stack-file.ts";
import type { FaceSecretSetting } from "../model/face/secrets.ts";
import { PROJECT } from "../model/problem.ts";
import type { StackConfig } from "../model/systems.ts";
import { isEncrypted } from "./engine.ts";
import { refusal } from "./refusal.ts";

export type LoadedConfig = Omit<StackConfig, "givenSecrets"> &
  Partial<Record<FaceSecretSetting, pulumi.Output<string>>>;

/** Reads and checks the stack's `face:` config. If it has problems, the run ends with all of them. */
export function loadStackConfig(): LoadedConfig {
  const written = readOwnFile();
  const entries = Object.entries(pulumi.runtime.allConfig())
    .filter(([key]) => key.startsWith(`${PROJECT}:`))
    .map(([key, value]) => {
      const name = key.slice(PROJECT.length + 1);
      return [name, isEncrypted(key) ? ENCRYPTED : restoreSpellings(value, written[name])];
    });
  const { givenSecrets, ...config } = parseOrRefuse(Object.fromEntries(entries) as RawConfig);
  const source = new pulumi.Config(PROJECT);
  const secrets = [...SECRET_SETTINGS.keys()].filter((name) => givenSecrets.includes(name));
  return { ...config, ...Object.fromEntries(secrets.map((name) => [name, source.requireSecret(name)])) };
}

export function parseOrRefuse(raw: RawConfig): StackConfig {
  const parsed = parseConfig(raw);
  if (!parsed.ok) throw refusal(formatProblems(parsed.problems));
  return parsed.config;
}

/** The engine turns `1.0` into `1` before the program sees it; only the file still shows that. There may be no file. */
function readOwnFile(): RawConfig {
  try {
    return readStackFile(readFileSync(join(pulumi.getRootDirectory(), `Pulumi.${pulumi.getStack()}.yaml`), "utf8")).raw;
  } catch {
    return {};
  }
}
