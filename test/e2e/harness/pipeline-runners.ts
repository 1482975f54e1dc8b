/** Runs a project's pipelines on this host: GitHub's with act, and GitLab's with gitlab-ci-local. */
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { stringify } from "yaml";
import { ensureAct, ensureGitLabRunner } from "../../../sandbox/extras/programs.ts";
import { TOKEN, type CodeHostStandIn, type Request } from "../../support/code-hosts.ts";
import { command } from "../../support/command.ts";
import { sandbox } from "./sandbox.ts";

/** What starts a pipeline. */
export type Trigger =
  | { on: "request"; request: Request; base: string; onlyJob?: string }
  | { on: "push" | "schedule" }
  | { on: "promote"; from: string; to: string };

export interface Job {
  host: CodeHostStandIn;
  /** A fresh clone, at the commit that the pipeline is for. */
  clone: string;
  /** The path of the bare repository. */
  origin: string;
  /** An empty folder. */
  scratch: string;
}

/** A job gets the logins only as the manual says: through the pipeline's variables and secrets. */
function runTool(program: string, args: string[], cwd: string, folders: string[]) {
  const { PATH, ...all } = sandbox().env;
  const env = { ...all, KUBECONFIG: undefined, PULUMI_BACKEND_URL: undefined, PULUMI_CONFIG_PASSPHRASE: undefined };
  const quiet = { ACT_DISABLE_VERSION_CHECK: "1", npm_config_prefer_offline: "true", npm_config_audit: "false" };
  return command(program, args, { cwd, env: { ...env, ...quiet, PATH: [...folders, PATH].join(delimiter) } });
}

const flagged = (flag: string, values: object) =>
  Object.entries(values).map(([name, value]) => `${flag}=${name}=${value}`);

/** Stand-ins for the third-party actions. Each has the inputs that the workflows use, with the real one's defaults. */
function buildActions(
  { host, origin }: Job,
  request = 0,
): Record<string, { inputs: object; script: string; outputs?: object }> {
  const reports = `curl --silent --fail --noproxy '*' --header 'Authorization: Bearer ${TOKEN}' ${host.url}/reports/${request}`;
  return {
    "actions/checkout@v6": {
      inputs: { ref: "", "fetch-depth": "1", "persist-credentials": "true" },
      script: `git init --quiet --initial-branch=main && git remote add origin 'file://${origin}'
        git fetch --quiet $([ "$FETCH_DEPTH" = 0 ] || echo --depth="$FETCH_DEPTH") origin "\${REF:-$GITHUB_REF}"
        git checkout --quiet FETCH_HEAD`,
    },
    "actions/setup-node@v6": { inputs: { "node-version": "" }, script: `node --version | grep "^v$NODE_VERSION"` },
    "pulumi/actions@v7": { inputs: { "pulumi-version": "" }, script: "pulumi version" },
    "aws-actions/configure-aws-credentials@v6": { inputs: {}, script: "exit 1" },
    "actions/create-github-app-token@v3": {
      inputs: { "app-id": "", "private-key": "" },
      outputs: { token: { description: "token", value: TOKEN } },
      script: `[ -n "$APP_ID" ] && [ -n "$PRIVATE_KEY" ]`,
    },
    "actions/upload-artifact@v7": {
      inputs: { name: "", path: "" },
      script: `node -p 'JSON.stringify({ [path.basename(process.env.FILE)]: fs.readFileSync(process.env.FILE, "utf8") })' | ${reports} --data-binary @- > /dev/null`,
    },
    "actions/download-artifact@v8": {
      inputs: { path: "" },
      script: `mkdir -p "$FILE" && ${reports} |
        node -e 'for (const [name, text] of Object.entries(JSON.parse(fs.readFileSync(0)))) fs.writeFileSync(path.join(process.env.FILE, name), text)'`,
    },
  };
}

function writeActions(job: Job, request?: number) {
  return Object.entries(buildActions(job, request)).map(([action, { inputs, outputs, script }], index) => {
    const folder = join(job.scratch, `action-${index}`);
    const variableOf = (input: string) => (input === "path" ? "FILE" : input.toUpperCase().replaceAll("-", "_"));
    const env = Object.fromEntries(Object.keys(inputs).map((input) => [variableOf(input), `\${{ inputs.${input} }}`]));
    const described = Object.entries(inputs).map(([name, value]) => [name, { description: name, default: value }]);
    const runs = { using: "composite", steps: [{ shell: "bash", env, run: script }] };
    mkdirSync(folder);
    writeFileSync(
      join(folder, "action.yml"),
      stringify({ name: action, description: "A stand-in", inputs: Object.fromEntries(described), outputs, runs }),
    );
    return `--local-repository=${action}=${folder}`;
  });
}

export async function runOnGitHub(job: Job, trigger: Trigger) {
  const { host, clone, scratch } = job;
  const request = trigger.on === "request" ? trigger.request : undefined;
  const repository = { full_name: host.envOf("github").GITHUB_REPOSITORY };
  const [event, workflow, payload] =
    trigger.on === "request"
      ? [
          "pull_request",
          "pull-request",
          { pull_request: { number: request!.number, head: { repo: repository }, base: { sha: trigger.base } } },
        ]
      : trigger.on === "promote"
        ? ["workflow_dispatch", "promote", { inputs: { from: trigger.from, to: trigger.to } }]
        : [trigger.on, "deploy", { ref: "refs/heads/main" }];
  writeFileSync(join(scratch, "event.json"), JSON.stringify(payload));
  // act has no concurrency groups, and its schema is older than their key `queue`.
  const stage = join(clone, ".github/workflows/deploy-stage.yml");
  writeFileSync(stage, readFileSync(stage, "utf8").replace(/^ +queue: max\n/m, ""));

  const { PULUMI_BACKEND_URL, PULUMI_CONFIG_PASSPHRASE } = sandbox().env;
  const { GITHUB_TOKEN, GITHUB_ACTIONS, ...env } = host.envOf("github", request);
  const KUBECONFIG = readFileSync(sandbox().kubeconfig, "utf8");
  const args = [
    event,
    `--workflows=.github/workflows/${workflow}.yml`,
    ...(trigger.on === "request" && trigger.onlyJob ? [`--job=${trigger.onlyJob}`] : []),
    `--eventpath=${join(scratch, "event.json")}`,
    `--action-cache-path=${join(scratch, "act")}`,
    ...[
      "--platform=ubuntu-24.04=-self-hosted",
      "--container-daemon-socket=-",
      "--no-cache-server",
      "--no-skip-checkout",
    ],
    ...writeActions(job, request?.number),
    ...flagged("--env", { ...env, ...(!request && { GITHUB_REF: "refs/heads/main" }) }),
    ...flagged("--var", { PULUMI_BACKEND_URL, PROMOTION_APP_ID: 1 }),
    ...flagged("--secret", {
      GITHUB_TOKEN,
      KUBECONFIG,
      PULUMI_CONFIG_PASSPHRASE,
      PROMOTION_APP_KEY: "of-the-stand-in",
    }),
  ];
  return runTool("act", args, clone, [await ensureAct()]);
}

export async function runOnGitLab({ host, clone, scratch }: Job, trigger: Trigger) {
  const request = trigger.on === "request" ? trigger.request : undefined;
  const onMain = { CI_COMMIT_BRANCH: "main", CI_PIPELINE_SOURCE: trigger.on };
  const ofTrigger =
    trigger.on === "request"
      ? {
          CI_PIPELINE_SOURCE: "merge_request_event",
          CI_MERGE_REQUEST_SOURCE_PROJECT_ID: 7,
          CI_MERGE_REQUEST_DIFF_BASE_SHA: trigger.base,
        }
      : trigger.on === "promote"
        ? { ...onMain, CI_PIPELINE_SOURCE: "web", FACE_JOB: "promote", FROM: trigger.from, TO: trigger.to }
        : onMain;
  const { PULUMI_BACKEND_URL, PULUMI_CONFIG_PASSPHRASE, KUBECONFIG = sandbox().kubeconfig } = sandbox().env;
  const variables = {
    ...host.envOf("gitlab", request),
    ...ofTrigger,
    CI_DEFAULT_BRANCH: "main",
    FACE_CI_IMAGE: "unused",
  };
  const args = [
    ...(trigger.on === "request" && trigger.onlyJob ? [trigger.onlyJob] : []),
    ...["--force-shell-executor", "--shell-isolation", `--home=${scratch}`],
    ...flagged("--variable", { ...variables, KUBECONFIG, PULUMI_BACKEND_URL, PULUMI_CONFIG_PASSPHRASE }),
  ];
  const result = await runTool("gitlab-ci-local", args, clone, await ensureGitLabRunner());
  // It copies a job's artifacts into the clone, where GitLab would store them.
  const reports = join(clone, "reports");
  for (const file of request && existsSync(reports) ? readdirSync(reports) : [])
    request!.reports[file] = readFileSync(join(reports, file), "utf8");
  return result;
}
