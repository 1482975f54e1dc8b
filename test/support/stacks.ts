import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { FaceConfig } from "../../model/face/config.ts";
import { parseConfig, type RawConfig } from "../../model/stack/parse.ts";
import type { StackConfig } from "../../model/stack/stack.ts";
import { readStackFile } from "../../model/stack/stack-file.ts";
import { loadSystems, switchedOnIn, SYSTEM_NAMES } from "../../model/stack/systems.ts";
import { CHECKOUT } from "../../sandbox/project.ts";

export const SYSTEMS = await loadSystems();

/** `parseStack` without the wait, as every system is loaded. */
export const parse = (raw: RawConfig) =>
  parseConfig(
    raw,
    switchedOnIn(raw).map((name) => SYSTEMS[SYSTEM_NAMES.indexOf(name)]!),
  );

/** A reference that is well formed and names no real image. */
export const pinned = (name: string, digit = "0") => `registry.example.com/${name}@sha256:${digit.repeat(64)}`;

export const shipped = (stack: string) => readFileSync(join(CHECKOUT, `Pulumi.${stack}.yaml`), "utf8");

/** Fills each blank of a shipped stack file, by the key that it stands at, and records an escrowed key. */
export function fillBlanks(text: string, blanks: Record<string, string> = {}) {
  const values: Record<string, string> = {
    context: "cluster",
    id: "00000000-0000-0000-0000-000000000000",
    tenant: "acme",
    adminEmail: "admin@example.com",
    backend: pinned("backend"),
    frontend: pinned("frontend"),
    nodeImage: pinned("node"),
    inferenceUrl: "http://model-router.inference:8080",
    endpoint: "objectd:9000",
    host: "face.example.com",
    url: "https://s3.example.com",
    bucket: "backups",
    image: pinned("rclone"),
    ...blanks,
  };
  const escrowed = `$&\n    escrowed: { generation: 1, fingerprint: "sha256:${"0".repeat(32)}" }`;
  return text
    .replace(/^ {4}generation: 1$/m, escrowed)
    .replace(/(\w+): ["']?<fill in:[^>]*>["']?/g, (_blank, key) => `${key}: "${values[key] ?? assert.fail(key)}"`);
}

/** The config of a shipped stack, with its blanks filled and top-level settings replaced. */
export function configOf(stack: string, settings: Record<string, unknown> = {}) {
  const parsed = parse({ ...readStackFile(fillBlanks(shipped(stack))).raw, ...settings });
  assert.ok(parsed.ok, JSON.stringify(parsed));
  return parsed.config as StackConfig & FaceConfig;
}
