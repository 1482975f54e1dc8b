/** `facectl doctor`: runs every check on each stack, causes before their effects. */
import { existsSync, writeFileSync } from "node:fs";
import { messageOf } from "../../lib/process/log.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import { redacted, redactor } from "../../model/values/secrecy.ts";
import { checkBackups } from "./backups.ts";
import { checkStacks } from "../offline/check.ts";
import { inSession, type CommonOptions, type Session } from "../cluster/session.ts";
import { ifAllowed, isDenied } from "../cluster/workloads.ts";
import { formatLine, oneLine } from "../output/diagnostics.ts";
import { cannotRun, type ExitCode } from "../output/failure.ts";
import { readHealth } from "../cluster/health.ts";
import { chooseStacks, loadStack } from "../project/stacks.ts";
import { gather, zip, type Files } from "./bundle.ts";
import type { Check, Finding, DoctorContext, Unchecked } from "./check.ts";
import { checkClasses, checkKinds, checkVersion } from "./cluster.ts";
import { checkData, checkLastDeploy, checkObjects, checkSecrets, checkWorkloads } from "./installed.ts";
import { checkReach } from "./reach.ts";
import { checkAdmission, checkCapacity, checkQuota } from "./room.ts";
import { checkRights, checkTools } from "./user.ts";

/** The checks, ordered so that a cause comes before its effects. */
const CHECKS: Record<string, Check> = {
  version: checkVersion,
  crds: checkKinds,
  classes: checkClasses,
  secrets: checkSecrets,
  objects: checkObjects,
  quota: checkQuota,
  capacity: checkCapacity,
  admission: checkAdmission,
  workloads: checkWorkloads,
  servers: checkReach,
  data: checkData,
  backups: checkBackups,
  "last-deploy": checkLastDeploy,
  rights: checkRights,
};

export interface Diagnosis {
  stack: string;
  findings: (Finding & { check: string })[];
  unchecked: { check: string; why: string }[];
  passed: string[];
}

export function doctor(names: readonly string[], options: CommonOptions & { bundle?: string }): Promise<ExitCode> {
  const { cwd, bundle } = options;
  if (bundle !== undefined && existsSync(bundle)) cannotRun(`${bundle} exists. Name another file.`);
  return inSession(options, async (session) => {
    const stacks: Diagnosis[] = [];
    const files: Files = {};
    for (const stack of await chooseStacks(cwd, names)) {
      const result = await diagnose(session, stack, bundle !== undefined);
      const report = formatDiagnosis(result.diagnosis);
      if (!options.json) session.print(`${stacks.length > 0 ? "\n" : ""}${report}`);
      stacks.push(result.diagnosis);
      for (const [name, text] of Object.entries({ "report.txt": `${report}\n`, ...result.files }))
        files[`${stack}/${name}`] = text;
    }
    if (bundle !== undefined) {
      writeFileSync(bundle, zip(files), { mode: 0o600, flag: "wx" });
      session.print(
        `\nWrote ${bundle}. It has no secret that the stack knows of, but it has logs: look at it before you send it.`,
      );
    }
    return { ok: stacks.every(({ findings }) => findings.length === 0), stacks };
  });
}

async function diagnose(
  session: Session,
  stack: string,
  withFiles: boolean,
): Promise<{ diagnosis: Diagnosis; files?: Files }> {
  const { directory, interrupted } = session;
  const results = new Map<string, (Finding | Unchecked)[] | undefined>();
  const [checked] = await checkStacks(directory, [stack], new Date());
  const errors = checked?.diagnostics.filter(({ severity }) => severity === "error") ?? [];
  const tools = checkTools(directory);

  const loaded = await loadStack(directory, stack);
  const { config } = loaded;
  const installation = config && (await session.connect(config).catch((error: unknown) => messageOf(error)));
  const fix = "Check face:cluster, your kubeconfig and your login.";
  if (installation) results.set("cluster", typeof installation === "string" ? [{ what: installation, fix }] : []);
  let redact: ((text: string) => string) | undefined;
  let files: Files | undefined;
  if (typeof installation === "object") {
    const health = await ifAllowed(readHealth(directory, loaded, installation));
    if (health) {
      const context: DoctorContext = { ...health, stack, installation, interrupted };
      const all = await Promise.all(Object.values(CHECKS).map((check) => attempt(check, context)));
      for (const [index, name] of Object.keys(CHECKS).entries()) results.set(name, all[index]);
      const pods = [
        ...health.plan.pods,
        ...health.workloads.flatMap((workload) => workload.pods.map((object) => ({ object, pod: object.spec }))),
      ];
      redact = await ifAllowed(
        installation.redactorFor(
          pods.flatMap(({ object, pod: spec }) => (spec ? { namespace: namespaceOf(object), spec } : [])),
        ),
      );
      if (withFiles) files = await gather(context, redact);
    } else {
      const what = `Your login may not list the workloads in ${installation.namespaces.join(" and ")}.`;
      results.set("rights", [{ what, fix: "Have an administrator apply the roles of docs/access.yaml." }]);
    }
  }
  if (interrupted.aborted) cannotRun("Interrupted.");
  const configFindings = errors.map((error) => ({ what: formatLine(error) }));
  results.set("config", configFindings);
  results.set("tools", await tools);
  if (!results.has("version"))
    results.set("the rest", [{ unchecked: "It needs a valid stack file and a cluster that can be read." }]);
  return { diagnosis: redacted(summarize(stack, results), redact ?? redactor([])) as Diagnosis, files };
}

/** Runs a check. An RBAC denial is reported as unchecked, and any other error as a finding; neither stops the rest. */
function attempt(check: Check, context: DoctorContext): ReturnType<Check> {
  return check(context).catch((error: unknown) => [
    isDenied(error)
      ? { unchecked: `You ${/cannot .*/.exec(messageOf(error))?.[0] ?? ""}.` }
      : {
          what: `This check could not be completed: ${messageOf(error)}.`,
          fix: "Run it again once the API server answers.",
        },
  ]);
}

function summarize(stack: string, results: ReadonlyMap<string, (Finding | Unchecked)[] | undefined>): Diagnosis {
  const all = [...results].flatMap(([check, outcomes = []]) => outcomes.map((result) => ({ check, ...result })));
  const unchecked = all.flatMap((result) =>
    "unchecked" in result ? { check: result.check, why: result.unchecked } : [],
  );
  return {
    stack,
    findings: all.filter((result) => "what" in result),
    unchecked: [...new Map(unchecked.map((result) => [`${result.check} ${result.why}`, result])).values()],
    passed: [...results].flatMap(([check, outcomes]) => (outcomes?.length === 0 ? check : [])),
  };
}

function formatDiagnosis({ stack, findings, unchecked, passed }: Diagnosis): string {
  const count = findings.length === 1 ? "1 finding" : `${findings.length || "no"} findings`;
  const blocks = [
    [`Doctor on ${stack}: ${count}${unchecked.length > 0 ? ", and not all could be checked" : ""}`],
    ...findings.map(({ check, what, fix, details = [] }, index) => [
      `${index + 1}. [${check}] ${what}`,
      ...[...(fix ? [`Fix: ${fix}`] : []), ...details].map((line) => `   ${line}`),
    ]),
    unchecked.map(({ check, why }) => `Not checked: [${check}] ${why}`),
    passed.length > 0 ? [`Passed: ${passed.join(", ")}`] : [],
  ];
  return blocks.flatMap((lines) => lines.map(oneLine).join("\n") || []).join("\n\n");
}
