// The import rules of CONTRIBUTING.md, as an ESLint rule. They hold for types and for `import()` too.
import { existsSync, readFileSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import ts from "typescript";

/** By folder, the others that it may import. A folder that is not listed may import any. */
const FOLDERS = {
  model: [],
  lib: [],
  ...Object.fromEntries(
    ["components", "policies", "cli", "operator", "services"].map((folder) => [folder, ["model", "lib"]]),
  ),
  // The stand-ins are written from the vendors' documentation, so that they can catch the model's mistakes.
  "sandbox/stand-ins": ["lib"],
};

/** The folders of each system, under any top-level folder. */
const SYSTEMS = [
  ["face", "ambassador", "keeper", "backup"],
  ["frontier"],
  ["tenant-runtime", "tenant-controller", "tenant-router"],
];

/** What serves every system, and so may name none. */
const SHARED = ["components/core", "operator/runtime"];

/** A folder of `model/` imports only those before it. */
const MODEL_LAYERS = ["values", "kube", "pod", "config", "plan", "<system>", "stack"];

/** A folder of `cli/` imports only those before it. The first three are what the commands share. */
const CLI_LAYERS = [
  "output",
  "project",
  "cluster",
  "offline",
  "ci",
  "images",
  "keys",
  "preview",
  "backup",
  "deploy",
  "status",
  "doctor",
  "rehearse",
  "fleet",
  "facectl.ts",
];

const isIn = (file, folder) => file.startsWith(`${folder}/`);
const systemOf = (file) =>
  SYSTEMS.find((names) => !isIn(file, "test") && !isIn(file, "cli") && names.includes(file.split("/")[1]));
const layerOf = (file) => MODEL_LAYERS.indexOf(systemOf(file) ? "<system>" : file.split("/")[1]);

/** Both paths are from the project's root. */
function breachOf(from, to) {
  const [home, allowed] = Object.entries(FOLDERS).find(([folder]) => isIn(from, folder)) ?? [];
  if (!home) return undefined;
  if (![home, ...allowed].some((folder) => isIn(to, folder)))
    return `${home} may import only from ${[home, ...allowed].join(", ")}.`;
  if (systemOf(to) && systemOf(from) && systemOf(to) !== systemOf(from)) return "One system never imports another.";
  if (systemOf(to) && SHARED.some((folder) => isIn(from, folder)))
    return "What all systems share imports none of them.";
  if (home === "model" && (layerOf(from) < layerOf(to) || layerOf(to) < 0))
    return `A folder of model imports only those before it: ${MODEL_LAYERS.join(", ")}.`;
  const [importer, imported] = [from, to].map((file) => CLI_LAYERS.indexOf(file.split("/")[1]));
  if (home === "cli" && isIn(to, "cli") && (importer < imported || imported < 0))
    return `A folder of cli imports only those before it: ${CLI_LAYERS.join(", ")}.`;
}

const parsed = new Map();

function importsOf(file) {
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  if (!parsed.has(text))
    parsed.set(
      text,
      ts.preProcessFile(text).importedFiles.map(({ fileName }) => fileName),
    );
  return parsed.get(text).flatMap((path) => (path.startsWith(".") ? resolve(dirname(file), path) : []));
}

/** The files on a way from `file` to `goal`, if there is one. */
function wayBetween(file, goal, seen) {
  if (file === goal) return [file];
  if (seen.has(file)) return undefined;
  seen.add(file);
  for (const next of importsOf(file)) {
    const way = wayBetween(next, goal, seen);
    if (way) return [file, ...way];
  }
}

export const importRule = {
  create(context) {
    const short = (file) => relative(context.cwd, file).replaceAll(sep, "/");
    const seen = new Set();
    const check = ({ source }) => {
      if (typeof source?.value !== "string" || !source.value.startsWith(".")) return;
      const target = resolve(dirname(context.filename), source.value);
      const circle = wayBetween(target, context.filename, seen)?.map(short).join(" > ");
      const message =
        breachOf(short(context.filename), short(target)) ?? (circle && `This closes a circle: ${circle}.`);
      if (message) context.report({ node: source, message });
    };
    return { "ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration, TSImportType": check };
  },
};
