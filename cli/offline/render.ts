/** `facectl render`: a stack's Plan as YAML, offline. */
import { stringify } from "yaml";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { idOf, type Manifest } from "../../model/kube/manifest.ts";
import { secretKeysOf } from "../../model/kube/objects.ts";
import type { Plan } from "../../model/plan/types.ts";
import { planStack } from "../../model/stack/stack.ts";
import type { StackOptions } from "../cluster/session.ts";
import { EXIT, type ExitCode } from "../output/failure.ts";
import { requireConfig } from "../project/stacks.ts";

export async function render({ cwd, stack, pods, json }: StackOptions & { pods?: boolean }): Promise<ExitCode> {
  const plan = planStack(await requireConfig(cwd, stack), { bundle: bundleOwnProgram });
  const entries = plan.entries.filter(
    ({ object, origin }) => object.kind !== "Secret" && (pods || object === origin.object),
  );
  const list = { apiVersion: "v1", kind: "List", items: entries.map(({ object }) => object) };
  process.stdout.write(json ? `${JSON.stringify(list, undefined, 2)}\n` : renderPlan(plan, entries));
  return EXIT.ok;
}

/** Renders a Plan. Secrets are only listed in a comment, since applying them without values would wipe them. */
function renderPlan(plan: Plan, entries: Plan["entries"]): string {
  const secrets = [
    ...plan.declared
      .filter(({ object }) => object.kind === "Secret")
      .map(({ object }) => ({ ...object.metadata, keys: secretKeysOf(object) })),
    ...plan.existingSecrets,
  ];
  const header = [
    "# Secrets are left out. Supply these yourself:",
    ...secrets.map(
      ({ namespace, name, keys }) =>
        `#   ${plan.systems.length > 1 ? `${namespace ?? ""}/` : ""}${name}${keys.length > 0 ? `: ${keys.join(", ")}` : ""}`,
    ),
  ];
  const documents = entries.map(
    ({ object, origin }) =>
      `---\n${object === origin.object ? "" : `# Built from ${idOf(origin.object)}\n`}${toYaml(object)}`,
  );
  return `${header.join("\n")}\n${documents.join("")}`;
}

/** kubectl reads YAML 1.1, in which an unquoted `no` or `0123` is not text. */
function toYaml(object: Manifest): string {
  return stringify(object, { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0 });
}
