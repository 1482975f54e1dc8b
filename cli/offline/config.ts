/** `facectl config`: what a stack's files say together, and where each value comes from. */
import { Respelled } from "../../model/config/as-typed.ts";
import { ENCRYPTED, secretSettingsOf } from "../../model/stack/parse.ts";
import { loadSystems } from "../../model/stack/systems.ts";
import { isRecord } from "../../model/values/json.ts";
import { formatPath, type Path } from "../../model/values/problem.ts";
import { HIDDEN, masked } from "../../model/values/secrecy.ts";
import type { StackOptions } from "../cluster/session.ts";
import { formatTable } from "../output/table.ts";
import { formatLine } from "../output/diagnostics.ts";
import { EXIT, type ExitCode } from "../output/failure.ts";
import { loadStack } from "../project/stacks.ts";

/** Prints the settings even if they have errors, since that is when a value's origin matters most. */
export async function config({ cwd, stack, json, wide }: StackOptions): Promise<ExitCode> {
  const { layers, errors } = await loadStack(cwd, stack);
  const secrets = secretSettingsOf(await loadSystems());
  const values = Object.entries(layers?.raw ?? {}).flatMap(([key, value]) => {
    const isSecret = value === ENCRYPTED || (secrets.has(key) && !secrets.get(key)?.mayBePlain);
    return leavesOf(isSecret ? HIDDEN : asWritten(value), [key]).map(([path, leaf]) => {
      const { file, line } = layers?.locate([path]) ?? {};
      return { key: formatPath(path), value: masked(leaf, path), file, line };
    });
  });
  const rows = values.map(({ key, value, file = "", line = 1 }) => [key, `${file}:${line}`, JSON.stringify(value)]);
  if (json) console.log(JSON.stringify({ stack, values }, undefined, 2));
  else if (layers) console.log(formatTable([["KEY", "FROM", "VALUE"], ...rows], { wide }));
  for (const error of errors) console.error(formatLine(error));
  return errors.length > 0 ? EXIT.finding : EXIT.ok;
}

function asWritten(value: unknown): unknown {
  return JSON.parse(
    JSON.stringify(value, (_key, inner: unknown) => (inner instanceof Respelled ? inner.spelling : inner)),
  );
}

/** Flattens a value into its leaves. A list is one leaf, since one file gives all of it. */
function leavesOf(value: unknown, path: Path): [Path, unknown][] {
  const fields = isRecord(value) ? Object.entries(value) : [];
  return fields.length > 0 ? fields.flatMap(([key, inner]) => leavesOf(inner, [...path, key])) : [[path, value]];
}
