/** `facectl add`: a new stack, from shared files and the few values that are its own. */
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { Document, isCollection, visit } from "yaml";
import { findProject, stackFileOf } from "../../lib/project.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { ENCRYPTION_KEYS, valuesOf } from "../../model/stack/edit.ts";
import { merge } from "../../model/stack/layers.ts";
import { PROJECT } from "../../model/values/problem.ts";
import { checkerOf } from "../offline/check.ts";
import { formatLine } from "../output/diagnostics.ts";
import { EXIT, Failure, refuse, type ExitCode } from "../output/failure.ts";
import { addMeshCa } from "../keys/mesh-ca.ts";
import { runPulumi } from "../project/pulumi.ts";
import { decode, loadAllStacks, loadStack } from "../project/stacks.ts";
import { UserFile } from "../project/user-file.ts";

export interface AddOptions {
  cwd: string;
  extends: string[];
  secretsProvider?: string;
}

const MESH_CA_DAYS = 3650;

export async function add(stack: string, assignments: readonly string[], options: AddOptions): Promise<ExitCode> {
  const { cwd, secretsProvider } = options;
  const name = /^(?:[\w.-]+\/){0,2}(\w[\w.-]{0,99})$/.exec(stack)?.[1];
  if (!name) throw new Failure(EXIT.couldNotRun, "Name the stack with letters, digits, dashes, dots and underscores.");
  const path = stackFileOf(findProject(cwd), name);
  const file = relative(cwd, path);
  const saved = (): Record<string, unknown> => (existsSync(path) ? valuesOf(decode(readFileSync(path))) : {});
  // A run that was interrupted has left a file with nothing but its key.
  if (saved().config) refuse(`${file} exists already.`);

  const shared = options.extends.map((sharedFile) =>
    relative(dirname(path), resolve(cwd, sharedFile)).replaceAll(sep, "/"),
  );
  const textOf = (settings: object): string =>
    format(path, { ...saved(), config: withPrefix({ extends: shared, ...settings }) });
  const given = assignments.reduce<unknown>((sofar, assignment) => merge(sofar, settingOf(assignment)), {}) as object;
  const { raw = {} } = (await loadStack(cwd, name, textOf(given), file)).layers ?? {};
  const namespace = `face-${name.toLowerCase().replace(/[._]/g, "-")}`;
  const settings = { ...given, ...("tenant" in raw && !("namespace" in raw) && { namespace }) };
  const needsMeshCa =
    "tenant" in raw && !JSON.stringify([raw.existingSecrets, raw.externalSecrets]).includes(`"${SECRETS.meshCa.name}"`);
  const pending = needsMeshCa ? { meshCaKey: { secure: "pending" }, meshCaCert: { secure: "pending" } } : {};

  const draft = await loadStack(cwd, name, textOf({ ...settings, ...pending }), file);
  const others = (await loadAllStacks(cwd)).filter((other) => other.name !== name);
  const { status, diagnostics } = checkerOf([...others, draft], new Date())(draft);
  // Only config errors stop this: a rule's finding, such as an unset secret, can be fixed once the stack exists.
  const errors = diagnostics.filter(({ id, severity }) => severity === "error" && ["config", "collision"].includes(id));
  if (errors.length > 0)
    refuse(
      [...errors.map(formatLine), "Nothing was written. Give a value as key=value, such as tenant=acme."].join("\n"),
    );

  const provider = secretsProvider ? [`--secrets-provider=${secretsProvider}`] : [];
  const hasKey = ENCRYPTION_KEYS.some((key) => key in saved());
  if (!hasKey) await runPulumi(["stack", "init", "--no-select", ...provider, stack], { cwd });
  // A backend that keeps the key itself writes no file.
  if (!existsSync(path)) writeFileSync(path, "");
  const stackFile = new UserFile(path);
  stackFile.replace(textOf({ ...settings, ...pending }));
  if (needsMeshCa) await addMeshCa(stackFile, { cwd, stack }, MESH_CA_DAYS);
  stackFile.save();

  for (const diagnostic of diagnostics) console.log(formatLine(diagnostic));
  console.log(
    `Wrote ${file}. ${status === "passed" ? "To deploy it" : "Mend those errors, and then"}: facectl up ${stack}`,
  );
  return status === "passed" ? EXIT.ok : EXIT.finding;
}

function settingOf(assignment: string): unknown {
  const [, key, value] = RegExp(`^(?:${PROJECT}:)?([\\w-]+(?:\\.[\\w-]+)*)=(.+)$`, "s").exec(assignment) ?? [];
  if (key === undefined)
    throw new Failure(EXIT.couldNotRun, "Give each value as key=value, such as edge.host=acme.example.com.");
  return key.split(".").reduceRight<unknown>((inner, step) => ({ [step]: inner }), value);
}

function withPrefix(settings: object): object {
  return Object.fromEntries(Object.entries(settings).map(([key, value]) => [`${PROJECT}:${key}`, value]));
}

/** Formats a stack file, in YAML with one line for each setting. */
function format(path: string, content: object): string {
  if (path.endsWith(".json")) return `${JSON.stringify(content, undefined, 2)}\n`;
  const document = new Document(content, { version: "1.1" });
  visit(document, (_key, node, around) => {
    if (isCollection(node) && around.length > 3) node.flow = true;
  });
  return document.toString({ lineWidth: 0, directives: false });
}
