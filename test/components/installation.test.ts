import { describe, it } from "mocha";
import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import * as fc from "fast-check";
import { FaceControlPlane, FaceObjectStore } from "../../components/index.ts";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { planStack } from "../../model/stack/stack.ts";
import { asDeclared, previewFace as preview, previewWithMocks, withoutCluster } from "../support/mocks.ts";
import { SEEDED } from "../support/plans.ts";
import { configOf, pinned } from "../support/stacks.ts";

describe("the installation component", () => {
  withoutCluster();

  const everything = {
    staticRunner: { storage: {}, ambassador: { enabled: true } },
    controlPlane: { ambassador: { enabled: true } },
    envelopeKey: { generation: 3 },
    networkPolicies: {},
    monitoring: {},
    backup: { url: "https://s3.example.com", bucket: "backups" },
    clientInstance: {},
    edge: { host: "face.example.com" },
    imagePullSecrets: ["registry"],
  };
  for (const [stack, settings] of [
    ["dev", everything],
    ["prod", {}],
    ["staging", { operator: { install: false } }],
  ] as const) {
    it(`registers exactly what the model declares for ${stack}`, async () => {
      const objects = [...(await preview(stack, settings))].filter(([, { inputs }]) => inputs.apiVersion);
      const { declared } = planStack(configOf(stack, settings), { bundle: bundleOwnProgram });
      assert.deepEqual(
        Object.fromEntries(objects.map(([id, { inputs }]) => [id, asDeclared(inputs)])),
        Object.fromEntries(
          declared.map(({ object }) => [`${object.kind}/${object.metadata.name}`, asDeclared(object)]),
        ),
      );
      const protectedIds = objects.filter(([, { resource }]) => resource.__protect).map(([id]) => id);
      assert.deepEqual(
        protectedIds.sort(),
        declared
          .filter(({ protect }) => protect)
          .map(({ object }) => `${object.kind}/${object.metadata.name}`)
          .sort(),
      );
    });
  }

  it("protects the key's own bytes outside dev, under a name that must never change", async () => {
    const { resource, inputs } = (await preview("prod")).get("Stash/envelope-key-1");
    assert.ok(resource.__protect && pulumi.runtime.isRpcSecret(inputs.input));
    assert.equal(Buffer.from(inputs.input.value, "base64").length, 32);
    assert.match(await resource.urn.promise(), /FaceInstallation\$pulumi:index:Stash::face\/envelope-key-1$/);
  });

  it("retains the namespace, the CRDs and the static runner's claim, and nothing else", async () => {
    const retained = [...(await preview("dev", everything))]
      .filter(([, { opts }]) => opts?.retainOnDelete)
      .map(([id]) => id.split("/")[0]);
    assert.deepEqual(retained.sort(), [
      ...Array(3).fill("CustomResourceDefinition"),
      "Namespace",
      "PersistentVolumeClaim",
    ]);
  });

  it("makes Secrets through the provider that cannot overwrite, and marks their values secret", async () => {
    const registered = await preview("dev", {}, { license: "licence" });
    const { opts, inputs } = registered.get("Secret/license");
    assert.equal(opts.provider, registered.get("kubernetes/cluster-create-only").resource);
    assert.equal(registered.get("kubernetes/cluster-create-only").inputs.enableServerSideApply, "false");
    assert.ok(pulumi.runtime.isRpcSecret(inputs.data));
  });

  it("takes images as Outputs, and pulls each as its value asks", async () => {
    const images = { backend: pulumi.output(pinned("built")), frontend: Promise.resolve("frontend:built") };
    const registered = await preview("prod", { staticRunner: {} }, { images });
    const pulled = (name: string) =>
      ((container) => [container.image, container.imagePullPolicy])(
        registered.get(`Deployment/${name}`).inputs.spec.template.spec.containers[0],
      );
    assert.deepEqual(
      [pulled("face-runner"), pulled("face-frontend")],
      [
        [pinned("built"), "IfNotPresent"],
        ["frontend:built", "Always"],
      ],
    );
    assert.equal(registered.get("FaceInstance/etl").inputs.spec.image, pinned("built"));
    assert.equal(
      JSON.parse(registered.get("ConfigMap/face-installation").inputs.data.release).frontend,
      "frontend:built",
    );
  });

  it("builds the same from Outputs as from plain values, wherever in its arguments they are", async () => {
    const inputsOf = (registered) =>
      new Map([...registered].flatMap(([id, { inputs }]) => (inputs.apiVersion ? [[id, asDeclared(inputs)]] : [])));
    const notArguments = ["givenSecrets", "systems", "ownRules", "cluster", "crds"];
    const settings = Object.fromEntries(
      Object.entries(configOf("dev", everything)).filter(([key]) => !notArguments.includes(key)),
    );
    const plain = inputsOf(await preview("dev", everything));
    const property = fc.asyncProperty(fc.array(fc.boolean(), { minLength: 64 }), async (coins) => {
      let tossed = 0;
      const wrap = (value, isRoot = false) => {
        const inner = Array.isArray(value)
          ? value.map((entry) => wrap(entry))
          : typeof value === "object"
            ? Object.fromEntries(Object.entries(value).map(([key, field]) => [key, wrap(field)]))
            : value;
        return !isRoot && coins[tossed++ % coins.length] ? pulumi.output(inner) : inner;
      };
      assert.deepEqual(inputsOf(await preview("dev", everything, wrap(settings, true))), plain);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 4 });
  });

  it("has parts that take Outputs and fill in the defaults when they are used alone", async () => {
    const registered = await previewWithMocks("dev", (opts) => {
      const namespace = pulumi.output("own");
      const store = new FaceObjectStore("own", { namespace }, opts);
      const spec = { objectStoreEndpoint: store.endpoint };
      return new FaceControlPlane("own", { namespace, image: Promise.resolve("backend:1"), spec }, opts);
    });
    const { metadata, spec } = registered.get("ControlPlane/face-control-plane").inputs;
    assert.deepEqual(
      [metadata.namespace, spec.image, spec.objectStoreEndpoint, spec.replicas],
      ["own", "backend:1", "face-objectd:9000", 1],
    );
    assert.equal(registered.get("PersistentVolumeClaim/face-objectd").inputs.spec.resources.requests.storage, "5Gi");
  });

  it("waits longer than a boot may take, and writes no field of ours for the vendor's operator", async () => {
    const slow = (await preview("dev", { controlPlane: { probes: { startupSeconds: 3000 } } })).get(
      "ControlPlane/face-control-plane",
    );
    assert.ok(parseInt(slow.opts.customTimeouts.update) > 3000);
    const { inputs } = (await preview("dev", { operator: { install: false } })).get("FaceInstance/etl");
    assert.deepEqual(Object.keys(inputs.spec).sort(), [
      "computeUnits",
      "controlPlaneRef",
      "env",
      "gpu",
      "image",
      "probes",
      "suspend",
      "tenant",
      "tier",
    ]);
  });
});
