/** Rules about the backend's environment. Their messages name variables and never quote a value. */
import type { V1EnvVar } from "@kubernetes/client-node";
import { idOf } from "../../kube/manifest.ts";
import { resourcesOf } from "../../plan/plan.ts";
import { ALWAYS, IN_PROD, WARN_IN_DEV } from "../../plan/rule.ts";
import type { Plan, Rule, Violation } from "../../plan/types.ts";
import { referencesIn } from "../../pod/env.ts";
import { containersOf } from "../../pod/inspect.ts";
import { INFERENCE_URL_VARIABLE, NAMES, RESERVED_VARIABLES, RETIRED_VARIABLES, SECRET_VARIABLES } from "../contract.ts";
import { buildOfPod } from "../database/data-location.ts";
import { CONTROL_PLANE, FACE_INSTANCE } from "../kinds.ts";
import { backendsOf } from "./backends.ts";

/** Matches the names that suggest a secret, for variables outside FACE's own list. */
const SOUNDS_SECRET =
  /(^|_)(PASSWORD|PASSWD|SECRET|TOKEN|API_KEY|SECRET_KEY|ACCESS_KEY|PRIVATE_KEY|CUSTOMER_KEY(_BASE64)?)$/i;
const URL_WITH_PASSWORD = /:\/\/[^/\s:@]*:(?!\$\()[^/\s@]+@/;

function holdsSecret({ name, value = "" }: V1EnvVar): boolean {
  return SECRET_VARIABLES.has(name) || SOUNDS_SECRET.test(name) || URL_WITH_PASSWORD.test(value);
}

const noLiteralSecrets: Rule = {
  id: "no-literal-secrets",
  summary: "No secret is written into env, or copied into another variable with $(NAME).",
  levels: ALWAYS,
  *check(plan) {
    // A spec is stored as written, so an entry that a later one overrides has still leaked.
    const specs = [...resourcesOf(plan, CONTROL_PLANE), ...resourcesOf(plan, FACE_INSTANCE)];
    const backups = plan.pods.filter(({ object }) => idOf(object) === `CronJob/${NAMES.backup}`);
    const pods = [...backendsOf(plan), ...backups, ...plan.checkPods];
    const lists = [
      ...specs.map(({ origin, spec }) => ({ origin, env: spec.env ?? [] })),
      ...pods.flatMap(({ origin, pod }) => containersOf(pod).map(({ env = [] }) => ({ origin, env }))),
    ];
    for (const { origin, env } of lists) {
      const fromSecrets = env.filter(({ valueFrom }) => valueFrom?.secretKeyRef).map(({ name }) => name);
      for (const variable of env) {
        const { name, value } = variable;
        if (!value) continue;
        const copied = referencesIn(value).find((used) => SECRET_VARIABLES.has(used) || fromSecrets.includes(used));
        if (copied === undefined && !holdsSecret(variable)) continue;
        yield {
          origin,
          field: ["env", name],
          what: copied ? `${name} copies the secret ${copied} through $(…)` : `${name} holds a secret as a literal`,
          fix: "Put the whole value in a Secret, and use valueFrom.secretKeyRef.",
        };
      }
    }
  },
};

/** A table of variables, each with the values that break a rule and the effect of those values. */
type BadValues = readonly { name: string; isBad: (value: string) => boolean; effect: string }[];

/** A value from a Secret or a ConfigMap cannot be read here, so it cannot pass. */
function* findBadValues(plan: Plan, table: BadValues): Iterable<Violation> {
  for (const { origin, variable, value } of backendsOf(plan)) {
    for (const { name, isBad, effect } of table) {
      const set = variable(name);
      if (!set) continue;
      const field = ["env", name];
      if (isBad((value(name) ?? "").trim())) {
        yield { origin, field, what: `${name} ${effect}`, fix: "Remove it from env." };
      } else if (set.valueFrom ?? referencesIn(set.value ?? "").length > 0) {
        yield {
          origin,
          field,
          what: `${name} cannot be checked, since it is indirect`,
          fix: "Give it a literal value.",
        };
      }
    }
  }
}

const oneOf =
  (...values: string[]) =>
  (value: string): boolean =>
    values.includes(value.toLowerCase());
const noneOf =
  (...values: string[]) =>
  (value: string): boolean =>
    value !== "" && !values.includes(value);
const isZero = (value: string): boolean => value !== "" && Number(value) === 0;
const FALSE = ["false", "f", "0", "no", "off"];

const FATAL: BadValues = [
  { name: "OBJECTSTORE_USE_SSL", isBad: () => true, effect: "stops FACE from booting; objectStore.tls does its job" },
  {
    name: "EMBEDDING_FORMAT",
    isBad: noneOf("qwen3-embedding", "nomic-v1.5", "raw"),
    effect: "is none of qwen3-embedding, nomic-v1.5 and raw, so FACE does not boot",
  },
  { name: "SECRET_BACKEND", isBad: noneOf("env", "file"), effect: "is neither env nor file, so FACE finds no secret" },
];

const noFatalVariables: Rule = {
  id: "no-fatal-variables",
  summary: "No variable is set that stops FACE from booting.",
  levels: ALWAYS,
  *check(plan) {
    yield* findBadValues(plan, FATAL);
    for (const { origin, isRunner, variable, value } of backendsOf(plan)) {
      if (isRunner && variable("RAFT_NODE_ID")) {
        const what = "RAFT_NODE_ID stops a runner from booting";
        yield { origin, field: ["env", "RAFT_NODE_ID"], what, fix: "Remove it from env." };
      }
      if (variable("RUNNER_ENROLL_ADDR") && !variable("RUNNER_ENROLL_TOKEN")) {
        const what = "RUNNER_ENROLL_ADDR without a token stops the boot";
        yield { origin, field: ["env", "RUNNER_ENROLL_ADDR"], what, fix: "Add RUNNER_ENROLL_TOKEN." };
      }
      const otherKind = isRunner ? CONTROL_PLANE : FACE_INSTANCE;
      if (origin.object.kind === otherKind.kind) {
        const what = "SERVICE_ROLE gives it the other role";
        yield { origin, field: ["env", "SERVICE_ROLE"], what, fix: "Remove it from env." };
      }
      const store = value("OBJECTSTORE_ENDPOINT");
      if (!isRunner && store && !store.startsWith("https://") && isPublicName(store)) {
        const what = "its object store is outside the cluster, and FACE refuses to reach that in cleartext";
        const fix = "Set objectStore.tls, or use the store's in-cluster name.";
        yield { origin, field: ["objectStoreTls"], inheritedFrom: ["objectStore", "endpoint"], what, fix };
      }
    }
  },
};

/** FACE's test for an internal name is not published, so only a name that is plainly outside counts. */
function isPublicName(endpoint: string): boolean {
  return /\.[^.]+\.[a-z]+(:\d+)?$/i.test(endpoint) && !/\.(svc|local|internal)[.:]/.test(endpoint);
}

const noIgnoredVariables: Rule = {
  id: "no-ignored-variables",
  summary: "env sets no variable that is reserved by the operator or retired by FACE.",
  levels: WARN_IN_DEV,
  *check(plan) {
    for (const { origin, spec } of [...resourcesOf(plan, CONTROL_PLANE), ...resourcesOf(plan, FACE_INSTANCE)]) {
      for (const { name } of (spec.env ?? []).filter((variable) => RESERVED_VARIABLES.includes(variable.name))) {
        const what = `${name} is reserved, so the value in env has no effect`;
        yield { origin, field: ["env", name], what, fix: "Remove it from env." };
      }
    }
    for (const { origin, variable, pod } of backendsOf(plan)) {
      for (const [name, successor] of [...RETIRED_VARIABLES, ...buildOfPod(pod).unread]) {
        if (!variable(name)) continue;
        const fix = successor ? `Use ${successor}.` : "Remove it from env.";
        yield { origin, field: ["env", name], what: `${name} is retired, and FACE ignores it`, fix };
      }
    }
  },
};

const inferenceUrlSet: Rule = {
  id: "inference-url-set",
  summary: "Each backend has an inference URL.",
  levels: ALWAYS,
  *check(plan) {
    for (const { origin, variable } of backendsOf(plan)) {
      const url = variable(INFERENCE_URL_VARIABLE);
      if (url?.valueFrom ?? url?.value?.trim()) continue;
      const fix = `Set face:inferenceUrl, or ${INFERENCE_URL_VARIABLE} in env.`;
      yield { origin, what: "it has no inference URL, and FACE does not boot without one", fix };
    }
  },
};

const DEMO: BadValues = [
  { name: "RUNINK_VARIANT", isBad: oneOf("demo"), effect: "seeds demo data" },
  { name: "DEMO_SEED_DATA", isBad: oneOf("true", "t", "1", "yes", "on"), effect: "seeds demo data" },
];

const PROTECTIONS: BadValues = [
  { name: "RUNNER_ENROLL_TLS", isBad: oneOf(...FALSE), effect: "turns off TLS for enrolment" },
  { name: "FACE_RATE_RPS", isBad: isZero, effect: "turns off rate limiting" },
  ...["FETCH", "ASK", "LOOP", "SIMULATE", "VISION"].map((use) => ({
    name: `FACE_MODEL_CAP_${use}_PER_HOUR`,
    isBad: isZero,
    effect: "turns off a cap on model use",
  })),
  { name: "FACE_PROMPT_GUARD", isBad: oneOf(...FALSE), effect: "turns off the prompt guard" },
  { name: "FACE_RALPH_JUDGEMENT", isBad: oneOf(...FALSE, "disabled"), effect: "turns off the judgement of agent runs" },
];

export const ENV_RULES: Rule[] = [
  noLiteralSecrets,
  noFatalVariables,
  noIgnoredVariables,
  inferenceUrlSet,
  {
    id: "no-demo-data",
    summary: "No demo data is seeded.",
    levels: IN_PROD,
    check: (plan) => findBadValues(plan, DEMO),
  },
  {
    id: "protections-on",
    summary: "None of FACE's own protections is switched off.",
    levels: IN_PROD,
    check: (plan) => findBadValues(plan, PROTECTIONS),
  },
];
