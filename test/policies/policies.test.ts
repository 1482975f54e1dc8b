import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { unknownCheckingProxy } from "@pulumi/policy";
import { unknownObjectValue, unknownStringValue } from "@pulumi/policy/proxy.js";
import { buildPolicies } from "../../policies/policies.ts";
import { findingsOf, NOW, planOf } from "../support/plans.ts";

/** Runs the pack on a Plan's objects as CrossGuard shows them on a first preview, through its own proxy. */
async function violationsOf(plan: ReturnType<typeof planOf>, edit: (objects) => unknown = () => {}, config = {}) {
  const objects = plan.declared.map(({ object, protect }) => ({ ...JSON.parse(JSON.stringify(object)), protect }));
  for (const object of objects) {
    if (object.kind === "Secret") object.data = unknownObjectValue;
    if (object.apiVersion === "runink.org/v1alpha1") object.spec.revision = unknownStringValue;
  }
  edit(objects);
  const resources = objects.map(({ protect = false, ...props }) => ({
    type: `kubernetes:${props.apiVersion === "v1" ? "core/v1" : props.apiVersion}:${props.kind}`,
    name: props.kind,
    urn: `urn:${props.kind}`,
    props: unknownCheckingProxy(props),
    opts: { protect },
  }));
  const violations: string[] = [];
  for (const { name, enforcementLevel, validateStack } of buildPolicies([], () => NOW)) {
    await validateStack?.({ resources, getConfig: () => config } as never, (message) =>
      violations.push(`${enforcementLevel} ${name} ${message}`),
    );
  }
  return violations;
}

const dropRecord = (objects) => objects.pop();
const namesOf = (violations: string[]) => [...new Set(violations.map((line) => line.split(" ", 2).join(" ")))];

describe("the policy pack", () => {
  it("passes the shipped stacks while generated values are unknown", async () => {
    for (const name of ["dev", "staging", "prod"]) assert.deepEqual(await violationsOf(planOf(name)), []);
  });

  it("uses the ids and the words of facectl check, at the record's level", async () => {
    const plan = planOf("dev", {
      existingSecrets: [],
      runners: { etl: { tenant: "other", probes: { path: "/readyz" } } },
    });
    const expected = findingsOf(plan).map(
      ({ level, rule, message }) => `${level} ${rule}${level === "advisory" ? "-advisory" : ""} ${message}`,
    );
    assert.equal(expected.length, 3);
    assert.deepEqual((await violationsOf(plan)).sort(), expected.sort());
  });

  it("applies the record's exceptions, and always shows them", async () => {
    const exception = {
      rule: "one-writer",
      resource: "ControlPlane/face-control-plane",
      reason: "a trial",
      owner: "ops",
      expires: "2027-06-01",
    };
    const outcome = async (expires: string) =>
      namesOf(
        await violationsOf(
          planOf("prod", { controlPlane: { replicas: 2, storage: {} }, policyExceptions: [{ ...exception, expires }] }),
        ),
      );
    assert.deepEqual(await outcome("2027-06-01"), ["advisory policy-exceptions"]);
    assert.deepEqual(await outcome("2026-06-01"), ["mandatory one-writer", "advisory policy-exceptions"]);
  });

  it("is strictest without a record, or with one that it cannot read", async () => {
    for (const edit of [dropRecord, (objects) => (objects.at(-1).data = unknownObjectValue)]) {
      assert.ok(namesOf(await violationsOf(planOf("dev"), edit)).includes("mandatory images-pinned"));
    }
  });

  it("takes existing Secrets from its own config when there is no record", async () => {
    const isMissing = async (config?: object) =>
      namesOf(await violationsOf(planOf("dev"), dropRecord, config)).includes("mandatory required-secrets-exist");
    assert.deepEqual(
      [await isMissing(), await isMissing({ existingSecrets: ["face-dev/core-mesh-ca"] })],
      [true, false],
    );
  });

  it("fails, and does not throw, on a spec that is unknown or missing", async () => {
    for (const kind of ["FaceInstance", "Deployment"]) {
      for (const spec of [unknownObjectValue, undefined]) {
        const violations = await violationsOf(
          planOf("prod"),
          (objects) => (objects.find((object) => object.kind === kind).spec = spec),
        );
        assert.match(violations.join("\n"), /^mandatory .*be evaluated/m, `${kind} ${spec}`);
      }
    }
  });
});
