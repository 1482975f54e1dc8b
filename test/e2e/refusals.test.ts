import { afterEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { CHECKOUT } from "../../sandbox/project.ts";
import { fillBlanks } from "../support/stacks.ts";
import { fails, succeeds } from "../support/command.ts";
import { CP, putMeshCa } from "./harness/by-hand.ts";
import { Stack, strictSettings } from "./harness/stack.ts";

describe("the checks before an update", () => {
  let stack: Stack;
  afterEach(() => stack.remove());

  const inCluster = async () =>
    (await stack.state()).resources?.filter(({ type }) => type.startsWith("kubernetes:")) ?? [];

  it("lists every config error at once, and changes nothing", async () => {
    stack = await new Stack("bad").init({}, { meshCa: false });
    await succeeds(
      stack.pulumi("config", "set", "--secret", "--path", "face:controlPlane.env[0].value", "hunter2-hunter2"),
    );
    stack.set({
      "runners.etl.computUnits": 2,
      "sleeve.replicas": "two",
      "objectStore.endpoint": "http://store:9000",
      tenant: "<fill in: the tenant>",
    });
    const { output } = await fails(
      stack.up(),
      /The config has 5 problems/,
      /face:runners\.etl\.computUnits: there is no such key\. Did you mean computeUnits\?/,
      /face:sleeve\.replicas: "two" is of the wrong type/,
      /face:objectStore\.endpoint: .* no scheme/,
      /face:tenant: this blank is not filled in/,
      /face:controlPlane: it holds an encrypted value/,
    );
    assert.doesNotMatch(output, /hunter2/);
    assert.deepEqual(await inCluster(), []);
  });

  it("refuses another cluster than the one named, and one that it cannot reach", async () => {
    stack = await new Stack("id").init({ "cluster.id": "00000000-0000-0000-0000-000000000000" });
    await fails(stack.up(), /face:cluster\.id: context face-sandbox leads to cluster [0-9a-f-]{36}, not to 0{8}/);
    stack.set({ cluster: { context: "misspelled" } });
    await fails(stack.up(), /context "misspelled" does not exist/, /could not be read through context misspelled/);
    assert.deepEqual(await inCluster(), []);

    stack.set({ "runners.etl.tenant": "other" });
    await fails(stack.preview(), /The cluster could not be read/, /\[mandatory\]\s+tenants-match/);
  });

  it("names an existing Secret that is absent, or the key that it lacks, on a first preview", async () => {
    stack = await new Stack("existing").init({}, { meshCa: false });
    await fails(
      stack.preview(),
      /\[mandatory\]\s+required-secrets-exist/,
      /Secret core-mesh-ca .* does not exist\. .* facectl mesh-ca/,
    );
    await stack.create();
    await stack.putSecret("core-mesh-ca", { MESH_CA_CERT: "certificate" });
    await fails(stack.up(), /Secret core-mesh-ca lacks the key MESH_CA_KEY/);
    assert.deepEqual(await inCluster(), []);
  });

  it("keeps an envelope key that was there first, and says how to adopt it", async () => {
    stack = await new Stack("first").init();
    const key = { CORE_ENVELOPE_KEK: randomBytes(32).toString("base64") };
    await stack.create();
    await stack.putSecret("core-envelope-kek", key);
    const advice = /Secret core-envelope-kek already exists .* To adopt it, list it under face:existingSecrets/;
    await fails(stack.preview(), advice);
    await fails(stack.up(), advice);
    assert.deepEqual(await stack.secret("core-envelope-kek"), key);
    assert.deepEqual(await inCluster(), []);

    stack.set({ existingSecrets: ["core-envelope-kek"] });
    await succeeds(stack.preview());
  });

  it("does not lower the Pod Security level of a namespace", async () => {
    stack = await new Stack("level").init();
    await stack.create();
    await stack.kubectl("label", "namespace", stack.name, "pod-security.kubernetes.io/enforce=restricted");
    await fails(stack.up(), /enforces Pod Security restricted, and this stack would lower that to privileged/);
    assert.deepEqual(await inCluster(), []);
  });

  it("runs a prod stack under Pod Security restricted, and deletes nothing of it on destroy", async () => {
    stack = new Stack("prod");
    await stack.init(await strictSettings("prod", stack));
    await succeeds(stack.up());
    assert.equal(
      (await stack.get(`namespace/${stack.name}`)).metadata.labels["pod-security.kubernetes.io/enforce"],
      "restricted",
    );
    assert.equal((await stack.fetch()).tenant, "acme");
    await fails(stack.tryKubectl(["run", "plain", "--image=face.test/pause:1"]), /violates PodSecurity "restricted/);
    const mode = await stack.kubectl(
      "exec",
      "deployment/face-control-plane",
      "-c",
      "face-backend",
      "--",
      "stat",
      "-c",
      "%a %u",
      "/connections",
    );
    assert.equal(mode.trim(), "700 1000");

    const before = { versions: await stack.versions(), resources: (await inCluster()).length };
    await fails(stack.pulumi("destroy", "--yes", "--skip-preview"), /protected|cannot be deleted/);
    assert.deepEqual({ versions: await stack.versions(), resources: (await inCluster()).length }, before);
    await stack.ready(CP);
  });

  for (const from of ["staging", "prod"]) {
    it(`previews the shipped ${from} stack clean once its blanks are filled @long`, async () => {
      stack = await new Stack(from).init({}, { from, meshCa: false });
      stack.text = fillBlanks(stack.text, {
        context: "face-sandbox",
        id: (await stack.get("namespace/kube-system")).metadata.uid,
      });
      await stack.create();
      await putMeshCa(stack);
      for (const name of [
        "objectstore-creds",
        "face-backup",
        ...["app", "litestream", "vacuum"].map((use) => `objectd-key-face-${use}`),
      ]) {
        await stack.putSecret(name, { "access-key": "id", "secret-key": "key" });
      }
      const { output } = await succeeds(stack.preview());
      assert.match(output, /✅ face@/);
      assert.doesNotMatch(output, /advisory|warning: \[|could not be read/);
    });
  }

  it("judges custom resources and Secrets that were written by hand, unknown values and all", async () => {
    stack = await new Stack("hand").init({}, { main: join(CHECKOUT, "test/fixtures/hand-written.ts"), meshCa: false });
    const { output } = await succeeds(stack.preview());
    assert.match(output, /Secret\/objectstore-creds: its keys are not known/);
    assert.doesNotMatch(output, /can't run policy/);

    stack.env = { CASE: "broken" };
    await fails(
      stack.preview(),
      /\[mandatory\]\s+tenants-match/,
      /\[mandatory\]\s+required-secrets-exist/,
      /lacks the key MESH_CA_KEY/,
    );
    stack.env = { CASE: "unknown" };
    await fails(stack.preview(), /\[mandatory\]\s+resources-valid/, /spec\.tenant is invalid or not yet known/);
  });
});
