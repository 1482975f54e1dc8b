/** The files that `facectl init` writes: this project's own, pointed at the installed package. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { packedOr } from "../../lib/packed.ts";
import { buildStackFiles, type Answers } from "./starter-stacks.ts";

export type CiSystem = "github" | "gitlab" | "none";

const STACKS = ["dev", "staging", "prod"].map((stack) => `Pulumi.${stack}.yaml`);

const PROGRAM = [
  "index.ts",
  "Pulumi.yaml",
  ...["PulumiPolicy.yaml", "package.json", "load.cjs", "pack.ts"].map((file) => `policies/${file}`),
];

const PIPELINES: Record<CiSystem, string[]> = {
  github: [
    ...["pull-request", "promote", "deploy", "deploy-stage", "rehearse", "drift"].map(
      (workflow) => `.github/workflows/${workflow}.yml`,
    ),
    ".github/actions/setup/action.yml",
  ],
  gitlab: [".gitlab-ci.yml"],
  none: [],
};

/** The files that this project has no use for itself, and where it keeps them. */
const TEMPLATES: Record<string, string> = {
  "README.md": "packaging/starter/README.md",
  "policies/load.cjs": "packaging/starter/load.cjs",
  ".gitlab-ci.yml": "packaging/starter/gitlab-ci.yml",
};

const REWRITES: [RegExp, string][] = [
  // Only a checkout needs the compile cache, so a project's program has a plain import.
  [/^import \{ importThroughCache .*\s+const (\{.*\}) = await [^"]*(".*")[^;]*;/g, "import $1 from $2;"],
  [/"\.\/components((?:\/[\w-]+)?)\/index\.ts"/g, '"face-infra$1"'],
  [/"\.\/index\.ts"/g, '"face-infra/policies"'],
  [/node cli\/facectl\.ts/g, "node_modules/.bin/facectl"],
  // A package from git is compiled by its own script.
  [/npm ci --omit=dev --ignore-scripts/g, "npm ci"],
  [/\b(stack\.schema\.json|docs\/[\w/-]+\.md)/g, "node_modules/face-infra/$1"],
];

const RENOVATE = {
  description: "List only stacks without face:promotion.from. The others get their releases by promotion.",
  enabledManagers: ["custom.regex"],
  customManagers: [
    {
      customType: "regex",
      managerFilePatterns: ["Pulumi.dev.yaml"],
      matchStringsStrategy: "recursive",
      matchStrings: [
        String.raw`\b(?:backend|frontend|frontier|frontlas|runtime\w+|image|nodeImage): +["']?[\w.:/-]+:\w[\w.-]*(?:@sha256:[0-9a-f]{64})?["'\s,}]`,
        String.raw`(?<depName>\w[\w.:/-]*):(?<currentValue>\w[\w.-]*)(?:@(?<currentDigest>sha256:[0-9a-f]{64}))?`,
      ],
      autoReplaceStringTemplate: "{{{depName}}}:{{{newValue}}}{{#if newDigest}}@{{{newDigest}}}{{/if}}",
      datasourceTemplate: "docker",
      versioningTemplate: "docker",
    },
  ],
  pinDigests: true,
};

/** Gives the text of each file of a new project, by its path. */
export function buildStarterProject(answers: Answers = {}, ci: CiSystem = "github"): Record<string, string> {
  const copies = JSON.parse(packedOr("starter.json", () => JSON.stringify(copyFiles()))) as Record<string, string>;
  const copied = [...PROGRAM, ...PIPELINES[ci], "README.md"].map((file) => [file, copies[file] ?? ""] as const);
  const renovate = ci === "none" ? "renovate.json" : `.${ci}/renovate.json`;
  return {
    ...Object.fromEntries(copied),
    ...buildStackFiles((stack) => copies[`Pulumi.${stack}.yaml`] ?? "", answers),
    [renovate]: `${JSON.stringify(RENOVATE, undefined, 2)}\n`,
  };
}

function copyFiles(): Record<string, string> {
  const files = [...PROGRAM, ...STACKS, ...Object.values(PIPELINES).flat(), "README.md"].map((file) => {
    const text = readFileSync(join(import.meta.dirname, "..", "..", TEMPLATES[file] ?? file), "utf8");
    return [file, REWRITES.reduce((rewritten, [from, to]) => rewritten.replace(from, to), text)] as const;
  });
  return Object.fromEntries(files);
}
