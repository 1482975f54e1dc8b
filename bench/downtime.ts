/** What a client sees of a release of the control plane. */
import { setTimeout as sleep } from "node:timers/promises";
import type { LivePod } from "../lib/kube/rollout.ts";
import { NAMES, PORTS } from "../model/face/contract.ts";
import { INSTANCE_LABEL } from "../model/kube/objects.ts";
import { until } from "../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../sandbox/images/tags.ts";
import { createProject } from "../sandbox/project.ts";
import type { Row } from "./row.ts";
import { BenchEnvironment } from "./environment.ts";

const STACK = "release";
const ASK_MS = 50;

/** The version that answers, or undefined for an error. */
export async function versionAt(url: string, timeoutMs: number): Promise<string | undefined> {
  try {
    const reply = await fetch(`${url}/auth/config`, {
      headers: { connection: "close" },
      signal: AbortSignal.timeout(timeoutMs),
    });
    return ((await reply.json()) as { version?: string }).version;
  } catch {
    return undefined;
  }
}

/** Gives the function that begins the next release, and names its version. */
export function releaserOf(environment: BenchEnvironment, stack: string): () => Promise<string> {
  let releases = 0;
  return async () => {
    const [image, version] = releases++ % 2 ? [IMAGE_TAGS.backend, "1"] : [IMAGE_TAGS.backendNext, "2"];
    const patch = JSON.stringify({ spec: { image } });
    await environment.kubectlIn(stack, "patch", "controlplane", NAMES.controlPlane, "--type=merge", "--patch", patch);
    return version;
  };
}

async function deploy(environment: BenchEnvironment, controlPlane: object): Promise<() => Promise<string>> {
  createProject(environment.project);
  await environment.addStack(STACK, { runners: {}, controlPlane });
  await environment.pulumi(environment.project, "up", "--yes", "--skip-preview");
  return releaserOf(environment, STACK);
}

/** From the last answer of the old version at `url`, until `version` answers at the URL that `next` gives. */
async function gap(url: string, version: string, next: () => Promise<string>): Promise<number> {
  let last = performance.now();
  const deadline = last + 120_000;
  for (let misses = 0; misses < 3 && last < deadline;) {
    await sleep(ASK_MS);
    if ((await versionAt(url, 200)) === undefined) misses++;
    else {
      misses = 0;
      last = performance.now();
    }
  }
  const target = await next();
  while ((await versionAt(target, 200)) !== version) {
    if (performance.now() > deadline) throw new Error("The new version does not answer.");
    await sleep(ASK_MS);
  }
  return performance.now() - last;
}

export const downtimeRow: Row = {
  id: "downtime",
  work: "A release's downtime at the control plane's Service",
  unit: "ms",
  goal: { atMost: 1.25 },
  rounds: 5,
  async open() {
    const environment = await BenchEnvironment.open();
    const release = await deploy(environment, {});
    const service = await environment.sandbox.expose(STACK, NAMES.controlPlane, PORTS.server);
    const newPod = async (): Promise<string> => {
      const list = ["get", "pods", `--selector=${INSTANCE_LABEL}=${NAMES.controlPlane}`, "--output=json"];
      const address = await until("the new pod's address", async () => {
        const { items } = JSON.parse(await environment.kubectlIn(STACK, ...list)) as { items: LivePod[] };
        return items.find(({ metadata }) => !metadata.deletionTimestamp)?.status?.podIP ?? sleep(1000, undefined);
      });
      return environment.sandbox.exposeAddress(address, PORTS.server);
    };
    const measure = (next: () => Promise<string>) => async () => {
      const version = await release();
      const value = await gap(service, version, next);
      await until("the Service", async () => (await versionAt(service, 200)) === version);
      return { value };
    };
    return {
      ours: measure(() => Promise.resolve(service)),
      baseline: measure(newPod),
      close: () => environment.close(),
    };
  },
};

export const pauseRow: Row = {
  id: "downtime-ambassador",
  work: "Failed calls to the sleeve in a release, with the ambassador",
  unit: "errors",
  goal: { atMost: 0 },
  rounds: 5,
  async open() {
    const environment = await BenchEnvironment.open();
    const release = await deploy(environment, { ambassador: { enabled: true } });
    const sleeve = await environment.sandbox.expose(STACK, NAMES.sleeve, PORTS.sleeveService);
    await until("the sleeve", () => versionAt(sleeve, 5000));
    return {
      async ours() {
        const version = await release();
        const calls = new Array<Promise<string | undefined>>();
        const seen = new Set<string | undefined>();
        // Calls arrive at a steady rate, however many are waiting.
        while (!seen.has(version) && calls.length < 2400) {
          calls.push(versionAt(sleeve, 90_000).then((answer) => (seen.add(answer), answer)));
          await sleep(ASK_MS);
        }
        return { value: (await Promise.all(calls)).filter((answer) => answer === undefined).length };
      },
      close: () => environment.close(),
    };
  },
};
