import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import type { KubeClient } from "../../lib/kube/client.ts";
import { connectTo } from "../../lib/kube/connect.ts";
import { covers } from "../../model/kube/covers.ts";
import { blocks } from "../../model/plan/judge.ts";
import { planStack } from "../../model/stack/stack.ts";
import { readStackFile } from "../../model/stack/stack-file.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { SETTINGS } from "../fixtures/embedded.ts";
import { findingsOf, SEEDED } from "../support/plans.ts";
import { parse, shipped } from "../support/stacks.ts";
import { Namespace } from "./harness/namespace.ts";
import { sandbox } from "./harness/sandbox.ts";

const FILE = join(CHECKOUT, "model/config/kube-types.json");
const ROOTS = ["core.v1.PodTemplateSpec", "networking.v1.NetworkPolicySpec"].map((name) => `io.k8s.api.${name}`);

/** The OpenAPI's types that `ROOTS` lead to, in the form that `kube-types.ts` reads. */
function condense(schemas) {
  const types = {};
  const typeOf = (schema): string => {
    const reference = (schema.allOf?.[0] ?? schema).$ref?.split("/").at(-1);
    if (reference) return named(reference);
    if (schema.enum) return `${schema.enum.join("|")}${schema.enum.length === 1 ? "|" : ""}`;
    if (schema.type === "array") return `${typeOf(schema.items)}[]`;
    if (schema.type === "object") return `${typeOf(schema.additionalProperties)}{}`;
    return schema.type === "integer" ? schema.format : schema.type;
  };
  const named = (reference: string): string => {
    const name = reference.split(".").at(-1)!;
    const { properties = {}, required = [], type } = schemas[reference];
    if (["Quantity", "IntOrString"].includes(name)) return name;
    if (type !== "object") return type;
    if (!types[name]) {
      // The rest of the metadata is the API server's to set.
      const isKept = ([field]) => name !== "ObjectMeta" || ["labels", "annotations"].includes(field);
      types[name] = {};
      for (const [field, schema] of Object.entries(properties).filter(isKept))
        types[name][field + (required.includes(field) ? "!" : "")] = typeOf(schema);
    }
    return name;
  };
  ROOTS.forEach(named);
  return types;
}

describe("the Kubernetes types in a stack file", () => {
  const space = new Namespace("types");
  let client: KubeClient;
  before(async () => {
    process.env.PATH = sandbox().env.PATH;
    await space.create();
    client = await connectTo({ kubeconfig: readFileSync(sandbox().kubeconfig, "utf8") }, "test");
  });
  after(() => (client.close(), space.remove()));

  it("are those of the API server's OpenAPI (FACE_REPIN=1 writes them)", async () => {
    const documents = ["api/v1", "apis/networking.k8s.io/v1"].map(
      async (group) => JSON.parse(await space.kubectl("get", "--raw", `/openapi/v3/${group}`)).components.schemas,
    );
    const types = condense(Object.assign({}, ...(await Promise.all(documents))));
    const lines = Object.entries(types).map(([name, fields]) => `"${name}":${JSON.stringify(fields)}`);
    if (process.env.FACE_REPIN) writeFileSync(FILE, `{\n${lines.sort().join(",\n")}\n}\n`);
    assert.deepEqual(JSON.parse(readFileSync(FILE, "utf8")), types);
  });

  it("pass the check only if the API server takes every object, and drops no field of it", async () => {
    const base = { ...readStackFile(shipped("dev")).raw, namespace: space.name, runners: {}, frontier: undefined };
    const PLURALS = { Deployment: "deployments", NetworkPolicy: "networkpolicies", Ingress: "ingresses" };
    const asked = new Set<string>();
    const count = { passed: 0, refused: 0 };
    const check = async (settings: object) => {
      const parsed = parse(JSON.parse(JSON.stringify({ ...base, ...settings })));
      const plan = parsed.ok ? planStack(parsed.config) : undefined;
      if (!plan || findingsOf(plan).some(blocks)) return void count.refused++;
      count.passed++;
      for (const { object: planned } of plan.entries.filter(({ object }) => object.kind in PLURALS)) {
        const object = { ...planned, metadata: { ...planned.metadata, namespace: space.name } };
        if (asked.size === asked.add(JSON.stringify(object)).size) continue;
        const collection = { apiVersion: object.apiVersion, plural: PLURALS[object.kind], namespace: space.name };
        const stored = await client
          .create(collection, object, { dryRun: "All", fieldValidation: "Strict" })
          // Unlike most clusters, the sandbox allows no privileged container.
          .catch((error) =>
            /invalid: \S+: Forbidden: disallowed by cluster policy$/.test(error.message) ? object : assert.fail(error),
          );
        // The API server leaves out a zero and a false.
        const wanted = JSON.parse(JSON.stringify(object), (_key, value) => value || undefined);
        assert.ok(covers(stored, wanted), JSON.stringify([wanted, stored]));
      }
    };
    await fc.assert(fc.asyncProperty(SETTINGS, check), { ...SEEDED, numRuns: 1500, endOnFailure: true });
    assert.ok(count.passed > 200 && count.refused > 200, JSON.stringify(count));
  });
});
