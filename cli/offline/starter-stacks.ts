/** Splits the shipped stack files into shared files and short ones, and fills in what `facectl init` was told. */
import { Document, isMap, parseDocument, type YAMLMap } from "yaml";
import { DEFAULT_NODE_IMAGE } from "../../model/pod/program.ts";
import { PROJECT } from "../../model/values/problem.ts";

/** What is left unanswered stays as it is for the sandbox. */
export interface Answers {
  registry?: string;
  tag?: string;
  context?: string;
  tenant?: string;
}

const SCHEMA = "node_modules/face-infra/stack.schema.json";
const SANDBOX_SETTINGS = ["imagePullPolicy", "nodeImage", "objectStore"];

/** These differ from one stack to the next. `facectl add` asks for the Secrets, so no shared file promises them. */
const OWN_SETTINGS = ["cluster", "namespace", "tenant", "images", "envelopeKey", "existingSecrets"];
const OWN_FIELDS = [
  ["objectStore", "endpoint"],
  ["edge", "host"],
] as const;
const BASE_SETTINGS = ["inferenceUrl", "nodeImage"];

const keyOf = (setting: string): string[] => ["config", `${PROJECT}:${setting}`];

export function imagesFrom({ registry = "", tag = "latest" }: Answers): Record<"backend" | "frontend", string> {
  return { backend: `${registry}/face-backend:${tag}`, frontend: `${registry}/face-frontend:${tag}` };
}

/** `shipped` gives the text of a shipped stack file. */
export function buildStackFiles(shipped: (stack: string) => string, answers: Answers): Record<string, string> {
  const dev = parseDocument(shipped("dev"));
  const base = new Document({ config: {} });
  base.setIn(keyOf("inferenceUrl"), dev.getIn(keyOf("inferenceUrl")));
  base.setIn(keyOf("nodeImage"), DEFAULT_NODE_IMAGE);
  const tenant = answers.tenant ?? dev.getIn(keyOf("tenant"));

  dev.deleteIn(keyOf("inferenceUrl"));
  dev.setIn(keyOf("tenant"), tenant);
  if (answers.context) dev.setIn([...keyOf("cluster"), "context"], answers.context);
  if (answers.registry) {
    dev.setIn(keyOf("images"), dev.createNode(imagesFrom(answers)));
    for (const setting of SANDBOX_SETTINGS) dev.deleteIn(keyOf(setting));
  }
  const files = {
    "shared/base.yaml": format(
      base,
      "What every stack has. Name your model server; FACE boots without reaching it.",
      "../",
    ),
    "Pulumi.dev.yaml": format(extending(dev, "shared/base.yaml"), "Development. It needs nothing filled in."),
  };
  return { ...files, ...split("staging", shipped, tenant), ...split("prod", shipped, tenant) };
}

function split(stack: string, shipped: (stack: string) => string, tenant: unknown): Record<string, string> {
  const shared = parseDocument(shipped(stack));
  const stackFile = shared.clone();
  const settings = Object.keys((shared.toJS() as { config: object }).config).map((key) =>
    key.slice(PROJECT.length + 1),
  );
  for (const setting of settings) {
    if (!OWN_SETTINGS.includes(setting)) stackFile.deleteIn(keyOf(setting));
    if ([...OWN_SETTINGS, ...BASE_SETTINGS].includes(setting)) shared.deleteIn(keyOf(setting));
  }
  for (const [setting, field] of OWN_FIELDS) {
    const section = shared.getIn(keyOf(setting)) as YAMLMap;
    stackFile.setIn([...keyOf(setting), field], section.get(field, true));
    section.delete(field);
    if (section.items.length === 0) shared.deleteIn(keyOf(setting));
  }
  stackFile.setIn(keyOf("tenant"), tenant);
  const blanks = `Replace each blank here and in shared/${stack}.yaml; "facectl check ${stack}" lists those that are left.`;
  return {
    [`shared/${stack}.yaml`]: format(extending(shared, "base.yaml"), `What every ${stack} stack has.`, "../"),
    [`Pulumi.${stack}.yaml`]: format(extending(stackFile, `shared/${stack}.yaml`), blanks),
  };
}

function extending(document: Document, file: string): Document {
  const config = document.get("config");
  const files = document.createNode([file], { flow: true });
  if (isMap(config)) config.items.unshift(document.createPair(`${PROJECT}:extends`, files));
  return document;
}

/** `root` leads from the file's folder to the project's. */
function format(document: Document, comment: string, root = ""): string {
  const text = document.toString({ lineWidth: 0, flowCollectionPadding: false });
  return `# yaml-language-server: $schema=${root}${SCHEMA}\n# ${comment}\n${text.slice(text.search(/^config:/m))}`;
}
