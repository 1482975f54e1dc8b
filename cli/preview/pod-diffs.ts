/** The pods that an update changes, each as a unified diff of its YAML. */
import { structuredPatch } from "diff";
import { stringify } from "yaml";
import { keyOf, type Manifest } from "../../model/kube/manifest.ts";
import { withUnknownsNamed } from "../../model/plan/changes.ts";
import type { Plan } from "../../model/plan/types.ts";
import { SECRETS_ANNOTATION, templateOf } from "../../model/pod/inspect.ts";
import { masked } from "../../model/values/secrecy.ts";

export interface PodDiff {
  workload: string;
  lines: string[];
}

export function podDiffsOf(before: Plan, after: Plan): PodDiff[] {
  const was = new Map(before.pods.map(({ object }) => [keyOf(object), object]));
  return after.pods.flatMap(({ object }) => {
    const old = was.get(keyOf(object));
    const hunks = old ? structuredPatch("", "", yamlOf(old), yamlOf(object), "", "", { context: 3 }).hunks : [];
    const lines = hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines: hunkLines }) => [
      `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
      ...hunkLines,
    ]);
    return lines.length > 0 ? { workload: object.metadata.name, lines } : [];
  });
}

/** Gives a pod template as YAML with sorted keys, since the state sorts its fields and a builder does not. */
function yamlOf(workload: Manifest): string {
  const withoutHash = (key: unknown, value: unknown): unknown => (key === SECRETS_ANNOTATION ? undefined : value);
  const options = { lineWidth: 0, aliasDuplicateObjects: false, sortMapEntries: true };
  return withUnknownsNamed(stringify(masked(templateOf(workload)), withoutHash, options));
}
