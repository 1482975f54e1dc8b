/** `facectl init`: writes a project that uses the installed package. */
import { appendFileSync, existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tenant } from "../../model/face/specs.ts";
import { lineBreakOf } from "../../model/stack/edit.ts";
import { image } from "../../model/values/fields.ts";
import { askUser } from "../output/ask.ts";
import { cannotWrite, EXIT, type ExitCode } from "../output/failure.ts";
import { printResult } from "../output/result.ts";
import { imagesFrom, type Answers } from "./starter-stacks.ts";
import { buildStarterProject, type CiSystem } from "./starter.ts";
import { UserFile } from "../project/user-file.ts";

const IGNORED = ["node_modules/", ".Pulumi.*.lock", "*.keys", "*.age"];

export interface InitOptions extends Answers {
  cwd: string;
  ci?: CiSystem;
  yes?: boolean;
  json?: boolean;
}

/** What each option may be, and how to ask for it. An empty answer takes the default, which is in brackets. */
const QUESTIONS: Record<keyof Answers | "ci", { question: string; fault: (answer: string) => string | undefined }> = {
  registry: {
    question: "The registry and folder of face-backend and face-frontend [the sandbox's stand-ins]: ",
    fault: (registry) =>
      image.safeParse(imagesFrom({ registry }).backend).success
        ? undefined
        : "Write a host and a folder, such as ghcr.io/acme.",
  },
  tag: {
    question: "The tag of those images [latest]: ",
    fault: (tag) => (/^\w[-\w.]{0,127}$/.test(tag) ? undefined : "Write a tag, such as 1.4.2."),
  },
  context: {
    question: "The kubeconfig context of the cluster for dev [face-sandbox]: ",
    fault: (context) =>
      /^[^\p{Cc}<>]+$/u.test(context) ? undefined : "Write a name from kubectl config get-contexts.",
  },
  tenant: {
    question: "The tenant [acme]: ",
    fault: (name) => tenant.safeParse(name).error?.issues[0]?.message,
  },
  ci: {
    question: "The CI system: github, gitlab or none [github]: ",
    fault: (name) => (["github", "gitlab", "none"].includes(name) ? undefined : "Write github, gitlab or none."),
  },
};

export async function init(options: InitOptions): Promise<ExitCode> {
  const { cwd } = options;
  if (!existsSync(join(cwd, "package.json")))
    cannotWrite(`${cwd} has no package.json. Install face-infra there first, with npm install.`);
  const { ci, ...answers } = await gatherAnswers(options);
  const isTaken = (file: string): boolean => lstatSync(join(cwd, file), { throwIfNoEntry: false }) !== undefined;
  // A new repository often has a README already.
  const files = Object.entries(buildStarterProject(answers, ci)).filter(
    ([file]) => file !== "README.md" || !isTaken(file),
  );
  const names = files.map(([file]) => file);
  if (names.some(isTaken)) cannotWrite(`${cwd} already has ${names.filter(isTaken).join(", ")}. Use an empty folder.`);
  makeModule(cwd);

  for (const [file, text] of files) {
    mkdirSync(dirname(join(cwd, file)), { recursive: true });
    writeFileSync(join(cwd, file), text);
  }
  ignore(join(cwd, ".gitignore"));
  const text = `Wrote a program, a policy pack, three stacks and their shared files. To deploy dev:

  pulumi stack init dev
  npx facectl mesh-ca dev
  npx facectl up dev`;
  printResult(options, { ok: true, files: names }, text);
  return EXIT.ok;
}

async function gatherAnswers(options: InitOptions): Promise<Answers & { ci?: CiSystem }> {
  const answers: Record<string, string | undefined> = {};
  for (const [name, { question, fault }] of Object.entries(QUESTIONS)) {
    let answer = options[name as keyof typeof QUESTIONS]?.replace(/\/$/, "");
    const flagFault = answer !== undefined && fault(answer);
    if (flagFault) cannotWrite(`--${name}: ${flagFault}`);
    if (name === "tag" && !answers.registry) {
      if (answer) cannotWrite("--tag: Give --registry too.");
      continue;
    }
    while (answer === undefined && !options.yes) {
      const typed = (await askUser(question))?.replace(/\/$/, "");
      if (!typed) break;
      if (fault(typed)) console.error(fault(typed));
      else answer = typed;
    }
    answers[name] = answer;
  }
  return answers;
}

/** Makes the folder's package.json that of an ES module: the program has a top-level await. */
function makeModule(directory: string): void {
  const path = join(directory, "package.json");
  const manifest = parseManifest(path);
  const script = readdirSync(directory).find((file) => /\.[jt]s$/.test(file));
  if (manifest.type !== "module" && script) {
    cannotWrite(
      `The program needs "type": "module" in package.json, which could break ${script}. Use an empty folder.`,
    );
  }
  const file = new UserFile(path);
  file.edit([{ keys: ["type"], set: "module" }]);
  file.save();
}

function parseManifest(path: string): { type?: string } {
  try {
    return { ...(JSON.parse(readFileSync(path, "utf8").replace(/^\ufeff/, "")) as object) };
  } catch {
    return cannotWrite(`${path} is not valid JSON. Correct it.`);
  }
}

function ignore(path: string): void {
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  const missing = IGNORED.filter((pattern) => !text.split(/\r?\n/).includes(pattern));
  const lines = [...(/[^\n]$/.test(text) ? [""] : []), ...missing, ""];
  if (missing.length > 0) appendFileSync(path, lines.join(lineBreakOf(text)));
}
