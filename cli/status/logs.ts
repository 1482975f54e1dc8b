/** `facectl logs`: what a stack's containers have logged, with the pods' secrets hidden. */
import { setTimeout as sleep } from "node:timers/promises";
import type { V1ContainerStatus } from "@kubernetes/client-node";
import { hasStatus, pathOf } from "../../lib/kube/client.ts";
import { statusesOf, type LivePod } from "../../lib/kube/rollout.ts";
import { PODS } from "../../lib/kube/types.ts";
import { messageOf } from "../../lib/process/log.ts";
import { APP_LABEL, INSTANCE_LABEL } from "../../model/kube/objects.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import type { Plan } from "../../model/plan/types.ts";
import { planStack } from "../../model/stack/stack.ts";
import { LiveInstallation } from "../cluster/live-installation.ts";
import type { StackOptions } from "../cluster/session.ts";
import { ifAllowed } from "../cluster/workloads.ts";
import { oneLine } from "../output/diagnostics.ts";
import { cannotRun, EXIT, type ExitCode } from "../output/failure.ts";
import { requireConfig } from "../project/stacks.ts";

export interface LogsOptions extends StackOptions {
  container?: string;
  follow?: boolean;
  previous?: boolean;
  tail: number;
}

interface Source {
  pod: LivePod;
  container: V1ContainerStatus;
}

interface Line {
  time: string;
  pod: string;
  container: string;
  text: string;
}

const POLL_MS = 2000;

/** With no `workload`, it takes them all. */
export async function logs(workload: string | undefined, options: LogsOptions): Promise<ExitCode> {
  const { cwd, stack, previous, json } = options;
  const config = await requireConfig(cwd, stack);
  const workloads = chooseWorkloads(planStack(config), stack, workload);
  const installation = await LiveInstallation.connect(config);
  const find = (): Promise<Source[]> => findSources(installation, workloads, options);
  const print = (line: Line): void =>
    console.log(json ? JSON.stringify(line) : oneLine(`[${line.pod}/${line.container}] ${line.text}`));

  const sources = await find();
  const query = { previous, tailLines: options.tail };
  const tails = await Promise.all(sources.map((source) => Array.fromAsync(read(installation, source, query))));
  for (const line of tails.flat().sort((a, b) => Number(a.time > b.time) - Number(a.time < b.time))) print(line);
  if (options.follow) return follow(installation, find, tails.flat(), print);
  if (sources.length === 0) console.error(`No such container has ${previous ? "restarted" : "started"} in ${stack}.`);
  return EXIT.ok;
}

function chooseWorkloads({ pods }: Plan, stack: string, name: string | undefined): Plan["pods"] {
  const chosen = pods.filter(({ object }) => name === undefined || object.metadata.name === name);
  if (chosen.length > 0) return chosen;
  const names = pods.map(({ object }) => object.metadata.name).join(", ");
  cannotRun(`${stack} has no workload ${name ?? ""}. It has: ${names}.`);
}

async function findSources(
  installation: LiveInstallation,
  workloads: Plan["pods"],
  { container: wanted, previous }: LogsOptions,
): Promise<Source[]> {
  const isChosen = (pod: LivePod): boolean =>
    workloads.some(({ object, pattern }) => {
      const labels = pattern ? [APP_LABEL] : [APP_LABEL, INSTANCE_LABEL];
      const hasLabel = (label: string): boolean => pod.metadata.labels?.[label] === object.metadata.labels?.[label];
      return namespaceOf(pod) === namespaceOf(object) && labels.every(hasLabel);
    });
  const lists = installation.namespaces.map((namespace) => installation.list<LivePod>({ ...PODS, namespace }));
  return (await Promise.all(lists))
    .flat()
    .filter(isChosen)
    .flatMap((pod) => statusesOf(pod).map((container) => ({ pod, container })))
    .filter(({ container: { name, state, lastState } }) => {
      const run = previous ? lastState?.terminated : (state?.running ?? state?.terminated ?? lastState?.terminated);
      return run !== undefined && (wanted ?? name) === name;
    });
}

async function* read(
  installation: LiveInstallation,
  { pod, container: { name: container } }: Source,
  query: Parameters<typeof pathOf>[2],
): AsyncGenerator<Line> {
  const namespace = namespaceOf(pod);
  const redact = await ifAllowed(installation.redactorFor([{ namespace, spec: pod.spec ?? { containers: [] } }]));
  if (!redact) {
    const why = `Your login may not read the Secrets in ${namespace}, so they cannot be kept out of the logs.`;
    cannotRun(`${why} Use kubectl logs.`);
  }
  const path = pathOf({ ...PODS, namespace }, `${pod.metadata.name}/log`, { ...query, container, timestamps: true });
  const signal = query?.follow ? new AbortController().signal : AbortSignal.timeout(30_000);
  try {
    for await (const line of installation.client.lines(path, signal)) {
      const [, time = "", text = line] = /^(\d{4}-\S+) (.*)$/s.exec(line) ?? [];
      yield { time, pod: pod.metadata.name, container, text: redact(text) };
    }
  } catch (error) {
    if (hasStatus(error, 403)) throw error;
    // The pod may have gone, or its node may be down. The other logs are still wanted.
    if (!hasStatus(error, 404)) console.error(`Warning: ${pod.metadata.name}/${container}: ${messageOf(error)}`);
  }
}

/** Goes on from the lines that are `shown` until Ctrl-C. It picks up new pods, restarts and broken streams. */
async function follow(
  installation: LiveInstallation,
  find: () => Promise<Source[]>,
  shown: readonly Line[],
  print: (line: Line) => void,
): Promise<never> {
  const lastTimes = new Map(shown.map(({ pod, container, time }) => [`${pod}/${container}`, time]));
  /** The runs of containers that are being read, or have been read to their end. */
  const taken = new Set<string | undefined>();
  const stream = async (source: Source): Promise<void> => {
    const { containerID, name, state } = source.container;
    const key = `${source.pod.metadata.name}/${name}`;
    const sinceTime = lastTimes.get(key);
    taken.add(containerID);
    for await (const line of read(installation, source, { follow: true, sinceTime })) {
      // The API server counts `sinceTime` in whole seconds.
      if (line.time <= (sinceTime ?? "")) continue;
      lastTimes.set(key, line.time);
      print(line);
    }
    if (state?.running) taken.delete(containerID);
  };
  const warn = (error: unknown): never[] => {
    console.error(`Warning: ${messageOf(error)}`);
    return [];
  };
  for (;;) {
    for (const source of await find().catch(warn))
      if (!taken.has(source.container.containerID)) void stream(source).catch(warn);
    await sleep(POLL_MS);
  }
}
