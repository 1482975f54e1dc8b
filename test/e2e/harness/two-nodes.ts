/** A sandbox with two nodes, of a suite's own. Only pods with the settings `MOVABLE` run on the second node. */
import { after, before } from "mocha";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { FIRST_NODE, SECOND_NODE } from "../../../sandbox/cluster/addresses.ts";
import { until } from "../../../sandbox/cluster/until.ts";
import { startSandbox, stopSandbox, type Sandbox } from "../../../sandbox/sandbox.ts";
import { Namespace } from "./namespace.ts";

const KEY = "face.test/movable";
const OUT_OF_SERVICE = "node.kubernetes.io/out-of-service";

export const { name: FIRST } = FIRST_NODE;
export const { name: SECOND } = SECOND_NODE;
export const MOVABLE = { nodeSelector: { [KEY]: "true" }, tolerations: [{ key: KEY, operator: "Exists" }] };

export function useTwoNodes() {
  let directory: string;
  let running: Sandbox;
  const admin = new Namespace("nodes");
  admin.cluster = () => running;
  const isReady = async () =>
    (await admin.get(`node/${SECOND}`)).status.conditions.find(({ type }) => type === "Ready").status === "True";

  before(async () => {
    directory = mkdtempSync(join(tmpdir(), "face-nodes-"));
    running = await startSandbox(directory, { hasSecondNode: true });
    await admin.kubectl("taint", "node", SECOND, `${KEY}:NoSchedule`);
    await admin.kubectl("label", "node", SECOND, `${KEY}=true`);
  });
  after(async function () {
    // What failed is left for a look.
    if (process.env.FACE_KEEP_NODES) return console.log(`The two nodes still run, in ${directory}.`);
    await stopSandbox(directory);
    rmSync(directory, { recursive: true, force: true });
  });

  return {
    cluster: admin.cluster,
    kubectl: (...args: string[]) => admin.kubectl(...args),
    /** Until this is called, movable pods run on the second node alone. */
    openFirst: () => admin.kubectl("label", "--overwrite", "node", FIRST, `${KEY}=true`),
    /** Cuts the second node's power, and waits until the cluster has noticed. */
    async lose() {
      await running.powerSecondNode(false);
      await until("the node's loss to be noticed", async () => !(await isReady()) || sleep(1000, false), 120_000);
    },
    /** Does what the status advises for a node that is known to be off. */
    declareOff: () => admin.kubectl("taint", "node", SECOND, `${OUT_OF_SERVICE}=nodeshutdown:NoExecute`),
    async bringBack() {
      await running.powerSecondNode(true);
      await admin.tryKubectl(["taint", "node", SECOND, `${OUT_OF_SERVICE}-`]);
    },
  };
}

export type TwoNodes = ReturnType<typeof useTwoNodes>;
