import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../sandbox/cluster/until.ts";
import { enforcePolicies, type Extra } from "../../sandbox/extras/node-network.ts";
import { startSandbox, stopSandbox } from "../../sandbox/sandbox.ts";
import { succeeds } from "../support/command.ts";
import { CP, QUICK } from "./harness/by-hand.ts";
import { restartedBetween, SMALL } from "./harness/namespace.ts";
import { Stack } from "./harness/stack.ts";
import { alerts, MONITORING_CRDS } from "./production/alerts.ts";
import { edge, EDGE } from "./production/edge.ts";
import { flows, POLICIES, prepareFlows } from "./production/flows.ts";

describe("a stack with the ambassador, an edge, alerts and network policies that are enforced", () => {
  const stack = new Stack("mesh");
  // Enforcement is for a whole node, so this has one of its own.
  const stateDir = join(stack.directory, "sandbox");
  const sandbox = () => stack.cluster();
  const ambassador = { enabled: true };
  let enforcer: Extra;

  before(async () => {
    const enforcing = await startSandbox(stateDir);
    stack.cluster = () => enforcing;
    enforcer = await enforcePolicies(enforcing);
    await stack.apply(...MONITORING_CRDS);
    await stack.init({
      controlPlane: { ambassador, resources: SMALL },
      runners: { etl: { ...QUICK, ambassador, resources: SMALL }, plain: { ...QUICK, resources: SMALL } },
      "controlPlane.managedRunnerEndpoint": "face-runner-etl:8443",
      edge: EDGE,
      monitoring: { labels: { release: "prometheus" } },
      networkPolicies: POLICIES,
      ...(await prepareFlows(stack)),
    });
    await succeeds(stack.up());
  });
  after(async () => {
    await enforcer?.stop();
    await stopSandbox(stateDir);
    await stack.remove();
  });

  it("serves a fetch through all three sidecars, and offers no plain port", async () => {
    assert.equal((await stack.fetch()).runnerId, "face-runner-etl");
    const portsOf = async (name: string) => (await stack.get(`service/${name}`)).spec.ports.map(({ port }) => port);
    assert.deepEqual([await portsOf("face-control-plane"), await portsOf("face-runner-etl")], [[8443, 7443], [8443]]);
    await assert.rejects(fetch(`${await sandbox().expose(stack.name, "face-control-plane", 8443)}/livez`));
    assert.equal((await stack.podOf("face-control-plane")).spec.containers[0].livenessProbe.httpGet.port, 7100);
  });

  it("reaches the backend from the pod's address, not from loopback", async () => {
    await stack.call("face-frontend", 80, "/auth/config");
    const table = await stack.kubectl(
      "exec",
      "deployment/face-control-plane",
      "-c",
      "face-backend",
      "--",
      "cat",
      "/proc/net/tcp",
      "/proc/net/tcp6",
    );
    const ip = (await stack.podOf("face-control-plane")).status.podIP
      .split(".")
      .reverse()
      .map((part) => Number(part).toString(16).padStart(2, "0"))
      .join("")
      .toUpperCase();
    // 1BBC is port 7100.
    assert.match(table, new RegExp(`${ip}:1BBC [0-9A-F]*${ip}:|${ip}:[0-9A-F]{4} [0-9A-F]*${ip}:1BBC`));
    assert.doesNotMatch(table, /0100007F:1BBC/);
  });

  it("changes nothing with a refresh", async () => {
    assert.match((await succeeds(stack.up("--refresh"))).output, /Resources:\n\s+\d+ unchanged\n/);
  });

  it("takes a new ambassador at each pod's next restart, and keeps the old one while a pod mounts it @long", async () => {
    const copies = async () =>
      (
        await stack.list(
          "configmaps",
          "--selector=app.kubernetes.io/managed-by=face-operator,app.kubernetes.io/name=face-ambassador",
        )
      ).map(({ metadata }) => metadata.name);
    const restart = async (workload: string) =>
      stack.kubectl("delete", "pod", (await stack.podOf(workload)).metadata.name, "--wait=false");
    const [old] = await copies();
    const pods = await stack.podIds();
    const source = await stack.get("configmap/face-ambassador");
    const next = { ...source, data: { ...source.data, "main.mjs": `${source.data["main.mjs"]}\n// the next version` } };
    await succeeds(stack.tryKubectl(["replace", "--filename=-"], JSON.stringify(next)));
    await stack.kubectl("wait", "--for=condition=SidecarsWaiting", CP, "fi/etl");
    assert.deepEqual(await stack.podIds(), pods);
    await restart("face-runner-etl");
    await until(
      "the new ambassador",
      async () => !JSON.stringify(await stack.get("deployment/face-runner-etl")).includes(old),
    );
    await stack.kubectl("rollout", "status", "deployment/face-runner-etl");
    assert.ok((await copies()).includes(old) && (await copies()).length === 2);

    // Meanwhile a client of the sleeve sees a pause, and no error.
    const url = `${await sandbox().expose(stack.name, "face-frontend", 80)}/auth/config`;
    const answers = new Set();
    await restart("face-control-plane");
    let isRolled = false;
    const rolling = until("the old copy to go", async () => !(await copies()).includes(old))
      .then(() => stack.kubectl("rollout", "status", "deployment/face-control-plane"))
      .finally(() => (isRolled = true));
    while (!isRolled) answers.add((await fetch(url).then((reply) => reply.text().then(() => sleep(10, reply)))).status);
    await rolling;
    assert.deepEqual([...answers], [200]);
    assert.deepEqual(restartedBetween(pods, await stack.podIds()), ["face-control-plane", "face-runner-etl"]);
    assert.equal((await stack.fetch()).tenant, "acme");
  });

  describe("its edge", () => edge(stack));
  describe("its monitoring", () => alerts(stack));
  describe("its network", () => flows(stack));
});
