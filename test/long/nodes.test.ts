/** Two stacks on two real nodes: one on claims that can follow a pod, and one on host paths. */
import { before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { CP } from "../e2e/harness/by-hand.ts";
import { SMALL } from "../e2e/harness/namespace.ts";
import { Stack } from "../e2e/harness/stack.ts";
import { FIRST, MOVABLE, SECOND, useTwoNodes } from "../e2e/harness/two-nodes.ts";
import { Vault } from "../e2e/harness/vault.ts";
import { startWriter } from "../e2e/harness/writer.ts";
import { fails, succeeds } from "../support/command.ts";

const CONTROL_PLANE = "face-control-plane";

/** A stack that remembers each row and file that FACE has acknowledged. */
class Written extends Stack {
  rowsWritten: string[] = [];
  files: string[] = [];

  inPod(script: string, workload = CONTROL_PLANE) {
    return this.kubectl("exec", `deployment/${workload}`, "-c", "face-backend", "--", "sh", "-c", script);
  }

  async addFile() {
    const name = `file-${this.files.length}`;
    await this.inPod(`echo ${name} > /connections/${name}`);
    this.files.push(name);
  }

  /** Writes a file, and then rows for as long as `event` lasts. */
  async writeDuring(event: Promise<unknown>) {
    const url = await this.cluster().expose(this.name, CONTROL_PLANE, 7100);
    const writer = startWriter(url, `row-${this.rowsWritten.length}`, { intervalMs: 200, limitMs: 900_000 });
    await event.finally(() => writer.stop());
    assert.ok(writer.acknowledged.length > 0, "no row was written");
    this.rowsWritten.push(...writer.acknowledged.map(({ row }) => row));
  }

  async servesOn(node: string) {
    const isThere = async () => {
      const pod = await this.podOf(CONTROL_PLANE);
      return (pod?.spec.nodeName === node && pod.status.containerStatuses?.[0].ready) || sleep(1000, false);
    };
    await until(`${this.name} to serve on ${node}`, isThere, 240_000);
    await this.ready(CP);
  }

  async assertWhole() {
    const rows = new Set(await this.rows());
    assert.deepEqual(
      this.rowsWritten.filter((row) => !rows.has(row)),
      [],
    );
    assert.deepEqual((await this.inPod("cat /connections/file-*")).trim().split("\n").sort(), this.files.toSorted());
  }

  async backUp() {
    const { backup } = JSON.parse((await succeeds(this.facectl("backup", "create", "--json"))).stdout);
    return { id: backup.id, rowsWritten: [...this.rowsWritten], files: [...this.files] };
  }

  async restore({ id, ...held }: Awaited<ReturnType<Written["backUp"]>>, ...flags: string[]) {
    await succeeds(this.facectl("restore", "--backup", id, "--yes", ...flags));
    Object.assign(this, structuredClone(held));
    await this.assertWhole();
  }

  says(advice: RegExp) {
    const look = () =>
      fails(this.facectl("status"), advice).catch(async (error) => Promise.reject(await sleep(3000, error)));
    return until(`the status to say ${advice}`, look, 180_000);
  }
}

describe("FACE on two nodes", function () {
  // Each step starts from where the last one has left the pods.
  this.bail(true);
  const nodes = useTwoNodes();
  const vault = new Vault();
  const claims = new Written("claims");
  const paths = new Written("paths");
  for (const space of [vault, claims, paths]) space.cluster = nodes.cluster;
  const both = <T>(work: (stack: Written) => Promise<T>) => Promise.all([claims, paths].map(work));

  async function whileWriting(event: () => Promise<unknown>) {
    await both((stack) => stack.addFile());
    const running = sleep(3000).then(event);
    await both((stack) => stack.writeDuring(running));
    await both((stack) => stack.assertWhole());
  }

  before(async () => {
    const backup = await vault.start();
    for (const stack of [claims, paths]) {
      const storage = (storageClassName: string) => stack === claims && { storage: { size: "1Gi", storageClassName } };
      await stack.init({
        crds: stack === claims,
        controlPlane: { resources: SMALL, ...MOVABLE, ...storage("network") },
        runners: { etl: { resources: SMALL, nodeSelector: { "kubernetes.io/hostname": FIRST }, ...storage("local") } },
        backup: { ...backup, prefix: stack.name },
      });
      await vault.giveKeysTo(stack);
      await succeeds(stack.facectl("up"));
      await stack.servesOn(SECOND);
      assert.equal((await stack.podOf("face-runner-etl")).spec.nodeName, FIRST);
      await stack.inPod("echo of the runner > /connections/own", "face-runner-etl");
    }
    await nodes.openFirst();
  });

  it("is backed up from a node that is both full and cordoned, and restored there", async () => {
    const { allocatable } = JSON.parse(await nodes.kubectl("get", "node", SECOND, "--output=json")).status;
    const filler = { name: "filler", image: IMAGE_TAGS.pause, resources: { requests: { cpu: "0" } } };
    const used = Number(/^ +cpu +(\d+)m /m.exec(await nodes.kubectl("describe", "node", SECOND))![1]);
    filler.resources.requests.cpu = `${Number(allocatable.cpu) * 1000 - used}m`;
    await vault.apply({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "filler" },
      spec: { ...MOVABLE, nodeName: SECOND, containers: [filler] },
    });
    await vault.kubectl("wait", "--for=condition=Ready", "pod/filler");
    await nodes.kubectl("cordon", SECOND);
    await whileWriting(() => sleep(1000));
    const backups = await both((stack) => stack.backUp());
    await nodes.kubectl("uncordon", SECOND);
    await vault.kubectl("delete", "pod/filler");

    await both(async (stack) => {
      await stack.inPod("rm /connections/file-*");
      await stack.inPod("rm /connections/own", "face-runner-etl");
      await stack.addRow("after the backup");
      await stack.restore(backups[stack === claims ? 0 : 1]!);
      assert.ok(!(await stack.rows()).includes("after the backup"));
      assert.equal(await stack.inPod("cat /connections/own", "face-runner-etl"), "of the runner\n");
    });
    await paths.servesOn(SECOND);
  });

  it("gets a checkpoint from both nodes before a release", async () => {
    await whileWriting(() =>
      both(async (stack) => {
        stack.set({ "images.backend": IMAGE_TAGS.backendNext });
        await succeeds(stack.facectl("up"));
        assert.match((await succeeds(stack.facectl("backup", "list"))).stdout, / good +checkpoint /);
      }),
    );
    await paths.servesOn(SECOND);
  });

  it("is backed up while it is suspended, from the node that has its files", async () => {
    await both(async (stack) => {
      await stack.addFile();
      await succeeds(stack.facectl("suspend", "--yes"));
      const backup = await stack.backUp();
      await succeeds(stack.facectl("resume"));
      // As on a node that was wiped, the backend's user may not write there until a step has seen to it.
      await stack.inPod("rm /connections/file-* && chmod 500 /connections");
      await stack.restore(backup);
    });
  });

  /** The stack on claims may be on either node by now. */
  async function gatherOnSecond() {
    await nodes.kubectl("cordon", FIRST);
    if ((await claims.podOf(CONTROL_PLANE)).spec.nodeName === FIRST)
      await claims.kubectl("delete", "pod", `--selector=app.kubernetes.io/instance=${CONTROL_PLANE}`);
    await both((stack) => stack.servesOn(SECOND));
    await nodes.kubectl("uncordon", FIRST);
  }

  it("follows a drain with its claim, and on host paths waits for the node", async () => {
    await gatherOnSecond();
    await whileWriting(async () => {
      await nodes.kubectl("drain", SECOND, "--delete-emptydir-data", "--timeout=180s");
      await claims.servesOn(FIRST);
      await paths.says(RegExp(`Its files are on node ${SECOND}.*uncordon`));
      await nodes.kubectl("uncordon", SECOND);
      await paths.servesOn(SECOND);
    });
  });

  it("says what to do when its node dies, and loses nothing if that returns", async () => {
    await gatherOnSecond();
    await whileWriting(async () => {
      await nodes.lose();
      await both((stack) => stack.says(RegExp(`Its node, ${SECOND}, does not answer.*out-of-service`)));
      await nodes.declareOff();
      await claims.servesOn(FIRST);
      await paths.says(RegExp(`Its files are on node ${SECOND}`));
      await fails(paths.facectl("backup", "create"), RegExp(`are on node ${SECOND}, where no pod can run`));
      await nodes.bringBack();
      await paths.servesOn(SECOND);
    });
  });

  it("comes back from a backup on another node, and keeps that data when the dead one returns", async () => {
    const backup = await paths.backUp();
    await nodes.lose();
    await nodes.declareOff();
    await paths.says(/restore a backup/);
    await paths.restore(backup, "--no-save");
    await paths.servesOn(FIRST);
    await whileWriting(async () => {
      await nodes.bringBack();
      await paths.kubectl("delete", "pod", `--selector=app.kubernetes.io/instance=${CONTROL_PLANE}`);
      await paths.servesOn(FIRST);
    });
  });
});
