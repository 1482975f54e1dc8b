/** `facectl add`: a new stack that is ready to deploy, from shared files and the few values that are its own. */
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { Document, isCollection, visit } from "yaml";
import { connectTo } from "../../lib/kube/connect.ts";
import { NAMESPACES } from "../../lib/kube/types.ts";
import { messageOf } from "../../lib/process/log.ts";
import { findProject, stackFileOf } from "../../lib/project.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { ENCRYPTION_KEYS, valuesOf } from "../../model/stack/edit.ts";
import { merge } from "../../model/stack/layers.ts";
import { secretSettingsOf, type RawConfig } from "../../model/stack/parse.ts";
import { loadSystems } from "../../model/stack/systems.ts";
import { PROJECT, valueAt } from "../../model/values/problem.ts";
import { inSession, type CommonOptions, type Session } from "../cluster/session.ts";
import { addMeshCa } from "../keys/mesh-ca.ts";
import { checkerOf } from "../offline/check.ts";
import { formatLine, type Diagnostic } from "../output/diagnostics.ts";
import { cannotRun, cannotWrite, refuse, type ExitCode } from "../output/failure.ts";
import { runPulumi } from "../project/pulumi.ts";
import { setSecrets } from "../project/secret-settings.ts";
import { decode, loadAllStacks, loadStack, type Stack } from "../project/stacks.ts";
import { UserFile } from "../project/user-file.ts";
import { askForSecret, HOW_TO_GIVE, readSecrets, type SecretOptions } from "./add-secrets.ts";

export interface AddOptions extends CommonOptions, SecretOptions {
  extends: string[];
  secretsProvider?: string;
}

/** A stack whose file is not written yet. */
interface Draft {
  /** Its name for Pulumi, which may have an organization. */
  stack: string;
  name: string;
  path: string;
  settings: object;
  secrets: Record<string, string>;
  needsMeshCa: boolean;
}

const CLUSTER_MS = 15_000;

export function add(stack: string, assignments: readonly string[], options: AddOptions): Promise<ExitCode> {
  return inSession(options, (session) => runAdd(session, stack, assignments, options));
}

async function runAdd(
  session: Session,
  stack: string,
  assignments: readonly string[],
  options: AddOptions,
): Promise<{ ok: true; stack: string; file: string; diagnostics: Diagnostic[] }> {
  const { directory } = session;
  const name = /^(?:[\w.-]+\/){0,2}(\w[\w.-]{0,99})$/.exec(stack)?.[1];
  if (!name) cannotRun("Name the stack with letters, digits, dashes, dots and underscores.");
  const path = stackFileOf(findProject(directory), name);
  const file = relative(directory, path);
  // A run that was killed has left a file with nothing but its key.
  if (savedIn(path).config) refuse(`${file} exists already.`);

  const secretSettings = secretSettingsOf(await loadSystems());
  const given = assignments.reduce<unknown>((sofar, assignment) => merge(sofar, settingOf(assignment)), {}) as object;
  const exposed = Object.keys(given).find((key) => secretSettings.has(key) && !secretSettings.get(key)?.mayBePlain);
  if (exposed) cannotWrite(`${exposed} is a secret. ${HOW_TO_GIVE}`);
  const shared = options.extends.map((sharedFile) =>
    relative(dirname(path), resolve(directory, sharedFile)).replaceAll(sep, "/"),
  );
  const secrets = await readSecrets(session, options, [...secretSettings.keys()]);
  const draft: Draft = { stack, name, path, settings: { extends: shared, ...given }, secrets, needsMeshCa: false };

  const load = (): Promise<Stack> => loadStack(directory, name, textOf(draft), file);
  const others = (await loadAllStacks(directory)).filter((other) => other.name !== name);
  const { raw = {} } = (await load()).layers ?? {};
  draft.settings = merge(draft.settings, await inferSettings(name, raw, others)) as object;
  const isMeshCaSupplied = JSON.stringify([raw.existingSecrets, raw.externalSecrets]).includes(
    `"${SECRETS.meshCa.name}"`,
  );
  draft.needsMeshCa = "tenant" in raw && !isMeshCaSupplied && !("meshCaKey" in secrets);

  const check = async (): Promise<Diagnostic[]> => {
    const loaded = await load();
    return checkerOf([...others, loaded], new Date())(loaded).diagnostics;
  };
  const diagnostics = await complete(draft, check, [...secretSettings.keys()], (setting) =>
    askForSecret(session, setting, options),
  );
  await create(session, draft, options);
  for (const diagnostic of diagnostics) session.say(formatLine(diagnostic));
  session.say(`Wrote ${file}. To deploy it: facectl up ${stack}`);
  return { ok: true, stack, file, diagnostics };
}

/** Gives what nobody need type: the namespace, the release that its source has, and the id of a prod cluster. */
async function inferSettings(name: string, raw: RawConfig, others: readonly Stack[]): Promise<object> {
  const namespace = `face-${name.toLowerCase().replace(/[._]/g, "-")}`;
  const source = others.find((other) => other.name === valueAt(raw, ["promotion", "from"]));
  const context = valueAt(raw, ["cluster", "context"]);
  const needsId = raw.environment === "prod" && typeof context === "string" && !valueAt(raw, ["cluster", "id"]);
  return {
    ...("tenant" in raw && !("namespace" in raw) && { namespace }),
    ...(source?.config && !("images" in raw) && { images: source.config.images }),
    ...(needsId && { cluster: { id: await readClusterId(context) } }),
  };
}

async function readClusterId(context: string): Promise<string | undefined> {
  try {
    const client = await connectTo({ context }, "facectl", CLUSTER_MS);
    return (await client.get(NAMESPACES, "kube-system").finally(() => client.close()))?.metadata.uid;
  } catch (error) {
    const why = `The id of the cluster of context ${context} cannot be read: ${messageOf(error)}.`;
    cannotWrite(`${why} Give it as cluster.id=<id>.`);
  }
}

/** Mends the errors that it can, and asks for the secrets that they name. It refuses if any error is left. */
async function complete(
  draft: Draft,
  check: () => Promise<Diagnostic[]>,
  secretSettings: readonly string[],
  ask: (setting: string) => Promise<string | undefined>,
): Promise<Diagnostic[]> {
  for (;;) {
    const diagnostics = await check();
    const errors = diagnostics.filter(({ severity }) => severity === "error");
    if (errors.length === 0) return diagnostics;
    const isNamed = (setting: string, { message }: Diagnostic): boolean =>
      RegExp(`${PROJECT}:${setting}\\b`).test(message);
    if (!("crds" in draft.settings) && errors.some((error) => error.id === "collision" && isNamed("crds", error))) {
      draft.settings = { ...draft.settings, crds: false };
      continue;
    }
    const missing = secretSettings.filter(
      (setting) => !(setting in draft.secrets) && errors.some((error) => isNamed(setting, error)),
    );
    // Nobody should type a secret only to hear of another error.
    const lacksOnlySecrets = errors.every((error) => missing.some((setting) => isNamed(setting, error)));
    const [setting = ""] = missing;
    const value = lacksOnlySecrets ? await ask(setting) : undefined;
    const advice = missing.length > 0 ? HOW_TO_GIVE : "Give a value as key=value, such as tenant=acme.";
    draft.secrets[setting] = value ?? refuse([...errors.map(formatLine), `Nothing was written. ${advice}`].join("\n"));
  }
}

/** Makes the stack in Pulumi, and writes its file. If that fails or is interrupted, it removes both. */
async function create(
  { directory: cwd, interrupted }: Session,
  draft: Draft,
  { secretsProvider }: AddOptions,
): Promise<void> {
  const { stack, path, secrets, needsMeshCa } = draft;
  const provider = secretsProvider ? [`--secrets-provider=${secretsProvider}`] : [];
  let isMade = ENCRYPTION_KEYS.some((key) => key in savedIn(path));
  try {
    if (!isMade) await runPulumi(["stack", "init", "--no-select", ...provider, stack], { cwd });
    isMade = true;
    // A backend that keeps the key itself writes no file.
    if (!existsSync(path)) writeFileSync(path, "");
    const stackFile = new UserFile(path);
    stackFile.replace(textOf(draft));
    await setSecrets(stackFile, secrets, { cwd, stack });
    if (needsMeshCa) await addMeshCa(stackFile, { cwd, stack });
    if (interrupted.aborted) refuse("Interrupted. Nothing was written.");
    stackFile.save();
  } catch (error) {
    // Without --force, Pulumi removes no stack that has resources. The file then has the key of their secrets.
    const removal = isMade ? runPulumi(["stack", "rm", "--yes", stack], { cwd }) : Promise.resolve();
    await removal.then(() => rmSync(path, { force: true })).catch(() => undefined);
    throw error;
  }
}

function savedIn(path: string): Record<string, unknown> {
  return existsSync(path) ? valuesOf(decode(readFileSync(path))) : {};
}

/** Gives the file's text, with a placeholder for each secret. */
function textOf({ path, settings, secrets, needsMeshCa }: Draft): string {
  const names = [...Object.keys(secrets), ...(needsMeshCa ? ["meshCaKey", "meshCaCert"] : [])];
  const placeholders = Object.fromEntries(names.map((name) => [name, { secure: "pending" }]));
  return format(path, { ...savedIn(path), config: withPrefix({ ...settings, ...placeholders }) });
}

function settingOf(assignment: string): unknown {
  const [, key, value] = RegExp(`^(?:${PROJECT}:)?([\\w-]+(?:\\.[\\w-]+)*)=(.+)$`, "s").exec(assignment) ?? [];
  if (key === undefined) cannotRun("Give each value as key=value, such as edge.host=acme.example.com.");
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
