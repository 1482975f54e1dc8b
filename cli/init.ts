/** `facectl init`: writes a project that uses the installed package. */
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { EXIT, Failure, type ExitCode } from "./failure.ts";
import { buildStarterProject } from "./starter.ts";

const IGNORED = ["node_modules/", ".Pulumi.*.lock", "*.keys"];

export function init({ cwd }: { cwd: string }): ExitCode {
  const files = buildStarterProject();
  const taken = Object.keys(files).filter((file) => existsSync(join(cwd, file)));
  if (taken.length > 0) refuse(`${cwd} already has ${taken.join(", ")}. Use an empty folder.`);
  const manifest = asModule(cwd);

  for (const [file, text] of Object.entries({ ...files, "package.json": manifest })) {
    mkdirSync(dirname(join(cwd, file)), { recursive: true });
    writeFileSync(join(cwd, file), text);
  }
  ignore(join(cwd, ".gitignore"));
  console.log(`Wrote a program, three stacks, a policy pack and GitHub workflows. Pulumi.dev.yaml says what to set. Then:

  npx facectl check dev
  pulumi stack init dev
  npx facectl mesh-ca --stack dev
  pulumi up --policy-pack policies`);
  return EXIT.ok;
}

/** The folder's package.json, as that of an ES module: the program has a top-level await. */
function asModule(directory: string): string {
  const path = join(directory, "package.json");
  if (!existsSync(path)) refuse(`${directory} has no package.json. Install face-infra there first, with npm install.`);
  const manifest = parseManifest(path);
  const script = readdirSync(directory).find((file) => /\.[jt]s$/.test(file));
  if (manifest.type !== "module" && script) {
    refuse(`The program needs "type": "module" in package.json, which could break ${script}. Use an empty folder.`);
  }
  return `${JSON.stringify({ ...manifest, type: "module" }, undefined, 2)}\n`;
}

function parseManifest(path: string): { type?: string } {
  try {
    return { ...(JSON.parse(readFileSync(path, "utf8").replace(/^\ufeff/, "")) as object) };
  } catch {
    return refuse(`${path} is not valid JSON. Correct it.`);
  }
}

function ignore(path: string): void {
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  const missing = IGNORED.filter((pattern) => !text.split(/\r?\n/).includes(pattern));
  if (missing.length > 0) appendFileSync(path, `${/[^\n]$/.test(text) ? "\n" : ""}${missing.join("\n")}\n`);
}

function refuse(reason: string): never {
  throw new Failure(EXIT.couldNotRun, `Nothing was written. ${reason}`);
}
