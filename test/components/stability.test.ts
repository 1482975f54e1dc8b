import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { digestOf } from "../../model/digest.ts";
import { templateOf } from "../../model/pod/inspect.ts";
import { previewFace, previewWithMocks, withoutCluster } from "../support/mocks.ts";
import { planOf } from "../support/plans.ts";
import { configOf } from "../support/stacks.ts";
import { Cluster } from "../../components/index.ts";
import { FrontierCrds, FrontierInstallation } from "../../components/frontier/index.ts";

function assertPinned(file: string, actual: object, hazard: string) {
  const path = join(import.meta.dirname, "..", "fixtures", "pinned", file);
  const plain = JSON.parse(JSON.stringify(actual));
  if (process.env.FACE_REPIN) writeFileSync(path, stringify(plain, { aliasDuplicateObjects: false, lineWidth: 0 }));
  assert.deepEqual(plain, parse(readFileSync(path, "utf8")), `${hazard} If that is meant, run with FACE_REPIN=1.`);
}

/**
 * A new URN is a new resource, and so are new inputs for a generator. Under mocks a URN names only the nearest parent,
 * so the components are listed too.
 */
async function holdersOfData(registered: Map<string, { resource; inputs }>) {
  const holders = [...registered].filter(
    ([id]) =>
      !/^(Deployment|Service|PodDisruptionBudget|Role|RoleBinding|ServiceAccount|ConfigMap|kubernetes)\/(?!face-installation)/.test(
        id,
      ),
  );
  const entries = await Promise.all(
    holders.map(async ([id, { resource, inputs }]) => [
      await resource.urn.promise(),
      id.startsWith("Random") ? inputs : null,
    ]),
  );
  return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
}

describe("what a refactor must not change", () => {
  withoutCluster();

  it("is the URN of whatever holds data or keys", async () => {
    const face = await previewFace("dev", { staticRunner: { storage: {} }, envelopeKey: { generation: 2 } });
    const pinned = await holdersOfData(face);
    const frontier = await previewWithMocks("dev", (opts) => {
      const cluster = new Cluster("cluster", configOf("dev").cluster, opts);
      const crds = new FrontierCrds("frontier-crds", { cluster }, opts);
      new FrontierInstallation("frontier", { cluster, crds, environment: "dev", frontier: {} }, opts);
    });
    assertPinned(
      "urns.yaml",
      { ...pinned, ...(await holdersOfData(frontier)) },
      "An upgrade would replace a key or its holder, unless it gets an alias.",
    );
  });

  it("is the pod templates of the dev stack", async () => {
    const declared = [...(await previewFace("dev")).values()].map(({ inputs }) => inputs);
    const built = planOf("dev").pods.filter(({ object, origin }) => object !== origin.object);
    const deployments = [...declared, ...built.map(({ object }) => object)].filter(({ kind }) => kind === "Deployment");
    const templates = Object.fromEntries(
      deployments.map((object) => [object.metadata.name, templateOf(object)]).sort(),
    );
    // The operator's bundle follows its code, and a restart of the operator restarts no backend.
    templates["face-operator"].spec.volumes[0].configMap.name = "face-operator-<bundle>";
    assertPinned("dev-pods.yaml", templates, "An upgrade would restart these pods.");
  });

  it("is the hash that the operator puts on its pods", () => {
    assert.equal(digestOf({ b: [1, { d: undefined, c: "é" }], a: null }), "f23940232beb7511");
  });
});
