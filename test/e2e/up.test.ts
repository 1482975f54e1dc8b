import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { fingerprintOf } from "../../model/face/secrets/envelope-key.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { fails, succeeds } from "../support/command.ts";
import { CP } from "./harness/by-hand.ts";
import { backendFilesOf, leaksIn, secretsOf } from "./harness/leaks.ts";
import { SMALL } from "./harness/namespace.ts";
import { PACK, Stack } from "./harness/stack.ts";

describe("pulumi up on the dev stack", () => {
  const stack = new Stack("up");
  const license = `licence-${randomBytes(12).toString("hex")}`;
  let printed = "";
  let secrets: string[];

  before(async () => {
    await stack.init({ clientInstance: { users: [{ email: "ada@example.com", role: "admin" }] } });
    await stack.setSecret("license", license);
    printed += (await succeeds(stack.pulumi("up", "--yes", "--diff", ...PACK))).output;
  });
  after(() => stack.remove());

  it("returns with every workload Ready, the control plane before the runner", async () => {
    const controlPlane = await stack.get(CP);
    const runner = await stack.get("fi/etl");
    assert.deepEqual([controlPlane.status.phase, runner.status.phase], ["Ready", "Ready"]);
    const readyAt = controlPlane.status.conditions.find(({ type }) => type === "Ready").lastTransitionTime;
    assert.ok(runner.metadata.creationTimestamp >= readyAt);
  });

  it("serves a fetch through the sleeve, the control plane and the runner", async () => {
    assert.deepEqual(await stack.fetch(), { tenant: "acme", runnerId: "face-runner-etl", version: "1" });
    assert.match((await stack.call("face-frontend", 80, "/")).text, /stand-in/i);
  });

  it("lets the admin log in, and the control plane list ClientInstances", async () => {
    const body = JSON.stringify(await stack.secret("face-control-plane-admin"));
    assert.equal((await stack.call("face-frontend", 80, "/auth/login", { method: "POST", body })).status, 200);
    assert.deepEqual((await stack.call("face-frontend", 80, "/api/instances")).json(), [
      { name: "face", tenant: "acme" },
    ]);
  });

  it("changes nothing the second time, with or without a refresh", async () => {
    const before = await stack.versions();
    await succeeds(stack.up("--expect-no-changes"));
    const { output } = await succeeds(stack.up("--refresh", "--diff"));
    printed += output;
    assert.match(output, /Resources:\n\s+\d+ unchanged\n/);
    assert.deepEqual(await stack.versions(), before);
  });

  it("keeps no path of this machine's kubeconfig in the state, where a refresh elsewhere would look for it", async () => {
    assert.ok(!JSON.stringify(await stack.state()).includes(stack.cluster().kubeconfig));
  });

  it("shows no secret value in the state, the backend's files, or anything that a command prints", async () => {
    secrets = await secretsOf(stack);
    assert.ok(secrets.includes(license) && secrets.length >= 10);
    const logs = await stack.kubectl("logs", "--selector=app.kubernetes.io/name", "--all-containers", "--tail=-1");
    assert.match(logs, /Available/);
    const said = async (running) => (await succeeds(running)).output;
    const places = {
      printed,
      logs,
      file: stack.text,
      outputs: await said(stack.pulumi("stack", "output", "--json", "--show-secrets")),
      ids: await said(stack.pulumi("stack", "--show-ids")),
      preview: await said(stack.pulumi("preview", "--diff", "--show-sames")),
      refresh: await said(stack.pulumi("refresh", "--yes", "--skip-preview", "--diff")),
      destroy: await said(stack.pulumi("destroy", "--preview-only", "--diff")),
      facectl: await said(stack.facectl("up", "--json")),
      objects: JSON.stringify(await stack.list("cp,fi,deployments,configmaps,events")),
      state: JSON.stringify(await stack.state()),
      backend: backendFilesOf(stack),
    };
    assert.deepEqual(leaksIn(places, secrets), []);
  });

  it("refuses small edits that would drop data, and secrets that FACE cannot use, all by name", async () => {
    const before = { text: stack.text, versions: await stack.versions() };
    await stack.setStoreKeys();
    await stack.setSecret("adminPassword", " ");
    stack.set({ "controlPlane.name": "face-main" });
    const refusals = [
      /ControlPlane\/face-control-plane: this update would delete or leave behind .* the replica in the bucket/,
      /Deployment\/face-objectd: .* the bundled store on the claim face-objectd\./,
      /face:adminPassword: it is empty/,
    ];
    await fails(stack.facectl("preview"), ...refusals);
    await fails(stack.up(), /nothing was changed/, ...refusals);
    stack.text = before.text;
    assert.deepEqual(await stack.versions(), before.versions);

    await stack.with({ "objectStore.storageClassName": "fast", runners: {} }, () =>
      fails(stack.up(), /PersistentVolumeClaim\/face-objectd: a new storageClassName/, /list FaceInstance\/etl under/),
    );
  });

  for (const [rule, settings, message] of [
    ["tenants-match", { "runners.etl.tenant": "other" }, /FaceInstance\/etl: its tenant is other/],
    [
      "required-secrets-exist",
      { meshCaKey: undefined, meshCaCert: undefined },
      /Secret core-mesh-ca \(keys MESH_CA_CERT, MESH_CA_KEY\) does not exist/,
    ],
  ] as const) {
    it(`fails a preview under ${rule}, and refuses an update without the pack`, () =>
      stack.with({ ...settings, "sleeve.replicas": 2 }, async () => {
        const before = { versions: await stack.versions(), resources: (await stack.state()).resources.length };
        await fails(stack.preview(), new RegExp(`\\[mandatory\\]\\s+${rule}`), message);
        const { output } = await fails(stack.up(), new RegExp(`nothing was changed:\\s+- \\[${rule}\\]`), message);
        assert.equal(output.split("Diagnostics:")[1]!.match(/nothing was changed/g)?.length, 1);
        assert.deepEqual(
          { versions: await stack.versions(), resources: (await stack.state()).resources.length },
          before,
        );
      }));
  }

  it("refuses to list a Secret that it manages, which Pulumi would delete", () =>
    stack.with({ existingSecrets: ["core-envelope-kek"] }, async () => {
      await fails(stack.up(), /face:existingSecrets\[0\]: this stack made core-envelope-kek/);
      assert.ok(await stack.secret("core-envelope-kek"));
    }));

  it("keeps a hand edit of a resource until a refresh, which undoes it without a conflict @long", async () => {
    const { spec } = await stack.get("fi/etl");
    // One field that the program does not set, and then one that it does.
    for (const edit of [{ inference: { batch: 8 } }, { computeUnits: 3 }]) {
      await stack.patch("fi/etl", { spec: edit });
      assert.equal((await stack.reaches("fi/etl", "Available")).handEdited, true);
      await succeeds(stack.up("--expect-no-changes"));
      await succeeds(stack.pulumi("up", "--yes", "--refresh"));
      assert.deepEqual((await stack.get("fi/etl")).spec, spec);
    }
  });

  it("puts the same envelope key back with a refresh, after it vanished and after it was replaced", async () => {
    await stack.addRow("sealed");
    const key = await stack.secret("core-envelope-kek");
    const pods = await stack.podIds();
    for (const [reason, replacement] of [
      ["EnvelopeKeyMissing"],
      ["EnvelopeKeyChanged", randomBytes(32).toString("base64")],
    ]) {
      await stack.kubectl("delete", "secret/core-envelope-kek");
      if (replacement)
        await stack.kubectl(
          "create",
          "secret",
          "generic",
          "core-envelope-kek",
          `--from-literal=CORE_ENVELOPE_KEK=${replacement}`,
        );
      assert.match((await stack.reaches(CP, reason!, 10_000)).message, /pulumi up --refresh/);
      if (!replacement)
        await fails(stack.facectl("up"), /: failed\. face-control-plane is Degraded\. .* facectl up --refresh/);
      // A pod that restarted meanwhile has sealed data with the replacement.
      const lostKeys = replacement ? [fingerprintOf(replacement)] : [];
      if (replacement) await fails(stack.up("--refresh"), RegExp(`would drop them .*: ${lostKeys}\\.`));
      await stack.with(replacement ? { "controlPlane.acknowledge": { lostKeys } } : {}, () =>
        succeeds(stack.up("--refresh")),
      );
      assert.deepEqual(await stack.secret("core-envelope-kek"), key);
      await stack.ready(CP, "fi/etl");
    }
    assert.deepEqual(await stack.podIds(), pods);
    assert.deepEqual(await stack.rows(), ["sealed"]);
  });

  it("does not drop a key that was added by hand", async () => {
    const retire = (key: string | null) =>
      stack.patch("secret/core-envelope-kek", { data: { CORE_ENVELOPE_KEK_RETIRED: key && btoa(key) } });
    await stack.kubectl("annotate", "cp,fi", "--all", "runink.org/paused=true");
    await retire(randomBytes(32).toString("base64"));
    await stack.with({ "envelopeKey.generation": 2 }, () => fails(stack.up(), /has keys that this stack did not make/));
    await retire(null);
    await stack.kubectl("annotate", "cp,fi", "--all", "runink.org/paused-");
  });

  it("fails on a broken image, twice, instead of trusting the old Ready @long", () =>
    stack.with({ "images.backend": IMAGE_TAGS.backendCrashing, readyTimeoutSeconds: 8 }, async () => {
      const record = await stack.get("configmap/face-installation");
      await fails(stack.up(), /face-control-plane/, /timed out|timeout/i);
      await fails(stack.up(), /timed out|timeout/i);
      assert.equal((await stack.get("fi/etl")).spec.image, IMAGE_TAGS.backend);
      assert.deepEqual((await stack.get("configmap/face-installation")).data, record.data);
    }));

  it("does not judge what an update with a refresh is deleting @long", async () => {
    const runner = { tenant: "other", suspend: true };
    await stack.with({ "runners.gone": { suspend: true } }, () => succeeds(stack.up()));
    await stack.patch("fi/gone", { spec: runner });
    assert.match((await succeeds(stack.preview("--refresh"))).output, /face\/gone delete/);
  });

  it("is neither destroyed nor refreshed on another cluster than the one named, nor unasked", async () => {
    const before = await stack.versions("secrets,services");
    await stack.with({ "cluster.id": "00000000-0000-0000-0000-000000000000" }, async () => {
      await fails(stack.facectl("destroy", "--yes"), /leads to cluster/);
      for (const verb of ["destroy", "refresh"])
        await fails(stack.pulumi(verb, "--run-program", "--yes", "--skip-preview"), /leads to cluster/);
    });
    await fails(stack.facectl("destroy"), /Secret\/core-envelope-kek/, /Nothing was deleted\. .* add --yes/);
    assert.deepEqual(await stack.versions("secrets,services"), before);
  });

  it("is destroyed, and comes up again, this time with the static runner and a suspended one", async () => {
    const { output } = await succeeds(stack.facectl("destroy", "--yes"));
    assert.deepEqual(leaksIn({ output, backend: backendFilesOf(stack) }, secrets), []);
    assert.deepEqual(await stack.list("cp,fi,deployments,services,secrets,pvc"), []);
    await stack.kubectl("wait", "--for=delete", "leases", "--all");
    stack.set({
      "runners.etl.suspend": true,
      staticRunner: { resources: SMALL },
      edge: { host: "face.example.com", tlsSecret: "tls" },
    });
    await succeeds(stack.up());
    assert.equal((await stack.get("fi/etl")).status.phase, "Suspended");
    assert.deepEqual(await stack.fetch(), { tenant: "acme", runnerId: "face-runner", version: "1" });
    assert.deepEqual((await stack.get("ingress/face-frontend")).spec.tls, [
      { hosts: ["face.example.com"], secretName: "tls" },
    ]);
  });
});
