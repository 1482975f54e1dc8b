import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { succeeds } from "../../support/command.ts";
import { sandbox } from "./sandbox.ts";
import type { Stack } from "./stack.ts";

/** Every value of the stack's Secrets but the admin's address, and the random bytes that its state keeps. */
export async function secretsOf(stack: Stack): Promise<string[]> {
  const inCluster = (await stack.list("secrets")).flatMap(({ data }) =>
    Object.entries<string>(data).flatMap(([key, text]) => (key === "email" ? [] : atob(text))),
  );
  const { resources } = JSON.parse(
    (await succeeds(stack.pulumi("stack", "export", "--show-secrets"))).stdout,
  ).deployment;
  const kept = resources.flatMap(({ outputs }) => outputs?.output?.plaintext ?? []).map((json) => JSON.parse(json));
  return [...inCluster, ...kept];
}

/** The stack's checkpoint, history and backups. */
export function backendFilesOf(stack: Stack): string {
  const folder = fileURLToPath(sandbox().env.PULUMI_BACKEND_URL!);
  const files = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .filter((path) => path.includes(stack.name));
  assert.ok(files.some((path) => path.includes("history")));
  return files.map((path) => readFileSync(path, "utf8")).join();
}

/** The places that show a secret: as it is, or its text or its bytes in base64 or hex. */
export function leaksIn(places: Record<string, string>, secrets: readonly string[]): string[] {
  const needles = secrets.flatMap((secret) => {
    const bytes = [Buffer.from(secret), Buffer.from(secret, /^[0-9a-f]+$/.test(secret) ? "hex" : "base64")];
    const encoded = bytes.flatMap((value) =>
      value.length < 12 ? [] : [value.toString("base64"), value.toString("hex")],
    );
    // A line from the middle stands for a PEM, whose line breaks JSON would escape.
    return [secret.split("\n")[2] ?? secret, ...encoded];
  });
  return Object.keys(places).filter((place) => needles.some((needle) => places[place]!.includes(needle)));
}
