import { after, describe, it } from "mocha";
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { canonicalJson, digestOf } from "../../model/values/digest.ts";
import { succeeds } from "../support/command.ts";
import { assertPinned } from "../support/pins.ts";
import { Stack } from "./harness/stack.ts";

const EVERYTHING = {
  environment: "staging",
  namespace: "face",
  controlPlane: { storage: {}, ambassador: { enabled: true } },
  staticRunner: { ambassador: { enabled: true } },
  "objectStore.bundled": true,
  envelopeKey: { generation: 2 },
  edge: { host: "face.example.com" },
  networkPolicies: {},
  monitoring: {},
  clientInstance: {},
  backup: { url: "https://s3.example.com", bucket: "backups" },
  frontier: { autoscaling: {}, serviceMonitor: {} },
  tenantRuntime: {},
};

/** Where the engine was asked, and what differs from run to run. */
const INCIDENTAL = [
  "urn",
  "id",
  "type",
  "outputs",
  "sourcePosition",
  "stackTrace",
  "propertyDependencies",
  "created",
  "modified",
];

/** A bundle follows its code, and a CRD is too long to read here. */
function abridged(inputs) {
  if (inputs?.kind === "CustomResourceDefinition") return { ...inputs, spec: digestOf(inputs.spec) };
  const mask = (key: string, value: unknown) =>
    key.endsWith(".mjs") || key.startsWith("runink.org/applied") ? "<bundle>" : key === "since" ? "<now>" : value;
  return JSON.parse(JSON.stringify(inputs ?? {}, mask));
}

describe("what a refactor must not change", () => {
  const stack = new Stack("pins");
  after(() => stack.remove());

  it("is each resource's URN, parent, provider, options and inputs, with everything switched on", async () => {
    await stack.init(EVERYTHING);
    stack.env = { KUBECONFIG: join(stack.directory, "no-cluster") };
    writeFileSync(stack.env.KUBECONFIG!, "apiVersion: v1\nkind: Config\n");
    const { stdout } = await succeeds(stack.pulumi("preview", "--json"));
    const short = stdout
      .replaceAll(`urn:pulumi:${stack.name}::face::`, "")
      .replaceAll(stack.name, "<stack>")
      .replace(/face:index:|::04da6b54-[-0-9a-f]+/g, "");

    // The pack takes any object of an installation that its record does not depend on for one that is being deleted.
    const objects = JSON.parse(stdout).steps.filter(({ urn }) =>
      /(Installation|TenantRuntime)\$.*kubernetes:/.test(urn),
    );
    const records = objects.filter(({ urn }) => urn.endsWith("/face-installation"));
    const recorded = records.flatMap(({ urn, newState }) => [urn, ...newState.dependencies]);
    assert.deepEqual([records.length, objects.flatMap(({ urn }) => (recorded.includes(urn) ? [] : urn))], [3, []]);

    const resources = JSON.parse(short).steps.map(({ urn, newState: { inputs, dependencies, ...options } }) => {
      const kept = Object.entries(options).filter(([key]) => !INCIDENTAL.includes(key));
      const after = dependencies
        ?.map((urn) => urn.replace(/^.*:(\w+)::/, "$1 "))
        .sort()
        .join(", ");
      const pinned = { ...Object.fromEntries(kept), after, inputs: canonicalJson(abridged(inputs)) };
      return JSON.parse(JSON.stringify([urn, pinned]).replace(/(?<=[a-z]-)[0-9a-f]{10}\b/g, "<bundle>"));
    });
    resources.sort(([a], [b]) => (a < b ? -1 : 1));
    assertPinned(
      "resources.yaml",
      Object.fromEntries(resources),
      "An upgrade would change or replace these resources.",
    );
  });
});
