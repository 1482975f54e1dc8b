/** The files that `facectl init` writes: this project's own, pointed at the installed package. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { packedOr } from "../../lib/packed.ts";

const COPIED = [
  "index.ts",
  "Pulumi.yaml",
  ...["dev", "staging", "prod"].map((stack) => `Pulumi.${stack}.yaml`),
  ...["PulumiPolicy.yaml", "package.json", "load.cjs", "pack.ts"].map((file) => `policies/${file}`),
  ...["pull-request", "promote", "deploy", "deploy-stage", "rehearse", "drift"].map(
    (workflow) => `.github/workflows/${workflow}.yml`,
  ),
  ...["setup", "stacks"].map((action) => `.github/actions/${action}/action.yml`),
];

const REWRITES: [RegExp, string][] = [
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
export function buildStarterProject(): Record<string, string> {
  return JSON.parse(packedOr("starter.json", () => JSON.stringify(copyFiles()))) as Record<string, string>;
}

function copyFiles(): Record<string, string> {
  const files = COPIED.map((file) => {
    const text = readFileSync(join(import.meta.dirname, "..", "..", file), "utf8");
    return [file, REWRITES.reduce((rewritten, [from, to]) => rewritten.replace(from, to), text)] as const;
  });
  return { ...Object.fromEntries(files), ".github/renovate.json": `${JSON.stringify(RENOVATE, undefined, 2)}\n` };
}
