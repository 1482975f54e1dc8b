/** `facectl init`: writes a project that uses the installed package. */
import { appendFileSync, existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { lineBreakOf } from "../../model/stack/edit.ts";
import { EXIT, Failure, type ExitCode } from "../output/failure.ts";
import { buildStarterProject } from "./starter.ts";
import { UserFile } from "../project/user-file.ts";

const IGNORED = ["node_modules/", ".Pulumi.*.lock", "*.keys", "*.age"];

export function init({ cwd }: { cwd: string }): ExitCode {
  const files = buildStarterProject();
  const taken = Object.keys(files).filter((file) => lstatSync(join(cwd, file), { throwIfNoEntry: false }));
  if (taken.length > 0) refuse(`${cwd} already has ${taken.join(", ")}. Use an empty folder.`);
  makeModule(cwd);

  for (const [file, text] of Object.entries(files)) {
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

/** Makes the folder's package.json that of an ES module: the program has a top-level await. */
function makeModule(directory: string): void {
  const path = join(directory, "package.json");
  if (!existsSync(path)) refuse(`${directory} has no package.json. Install face-infra there first, with npm install.`);
  const manifest = parseManifest(path);
  const script = readdirSync(directory).find((file) => /\.[jt]s$/.test(file));
  if (manifest.type !== "module" && script) {
    refuse(`The program needs "type": "module" in package.json, which could break ${script}. Use an empty folder.`);
  }
  const file = new UserFile(path);
  file.edit([{ keys: ["type"], set: "module" }]);
  file.save();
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
  const lines = [...(/[^\n]$/.test(text) ? [""] : []), ...missing, ""];
  if (missing.length > 0) appendFileSync(path, lines.join(lineBreakOf(text)));
}

function refuse(reason: string): never {
  throw new Failure(EXIT.couldNotRun, `Nothing was written. ${reason}`);
}
