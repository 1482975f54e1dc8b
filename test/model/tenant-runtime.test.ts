import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { parse as parseYaml } from "yaml";
import { covers } from "../../model/kube/covers.ts";
import { idOf } from "../../model/kube/manifest.ts";
import { impactOf } from "../../model/plan/impact.ts";
import { buildPlan } from "../../model/plan/plan.ts";
import { planStack } from "../../model/stack/stack.ts";
import { variablesOf } from "../../model/tenant-runtime/expand.ts";
import { tenantRuntime } from "../../model/tenant-runtime/system.ts";
import { readControllerSettings, readRouterSettings, readTenantPod } from "../../model/tenant-runtime/variables.ts";
import { formatProblem } from "../../model/values/problem.ts";
import { findingsOf, objectIn, podIn, SEEDED } from "../support/plans.ts";
import { parse, pinned } from "../support/stacks.ts";
import * as tenant from "../../model/tenant-runtime/tenant.ts";

const CHART = parseYaml(readFileSync(join(import.meta.dirname, "../fixtures/tenant-values.yaml"), "utf8"));
const STAGING = { environment: "staging", nodeImage: pinned("node"), images: { runtimeServer: pinned("app") } };

const read = (values: object, more = {}) =>
  parse({ environment: "dev", cluster: { context: "cluster" }, tenantRuntime: values, ...more });
function configOf(values: object, more = {}) {
  const parsed = read(values, more);
  assert.ok(parsed.ok, JSON.stringify(parsed));
  return parsed.config;
}
const planOf = (values: object, more = {}) => planStack(configOf(values, more));
const variablesIn = (plan, name: string) =>
  variablesOf(
    objectIn(plan, `Deployment/runtime-${name}`),
    plan.declared.map(({ object }) => object),
  );
const imageIn = (plan, name: string) => podIn(plan, `runtime-${name}`).containers[0].image;

describe("the tenant runtime's config", () => {
  it("takes the chart's values unchanged, and has them as its defaults", () => {
    for (const vendorImages of [false, true])
      assert.deepEqual(planOf({ ...CHART, vendorImages }).entries, planOf({ vendorImages }).entries);
    const plan = planOf({});
    for (const name of ["server", "controller", "router"]) {
      const { replicas, template } = objectIn(plan, `Deployment/runtime-${name}`).spec;
      assert.deepEqual(
        [replicas, template.spec.containers[0].resources],
        [CHART[name].replicas, CHART[name].resources],
      );
    }
    assert.deepEqual(podIn(plan, "runtime-t-*").containers[0].resources, CHART.tenantPod.resources);
  });

  it("gives the vendor's images the spec's variables and ClusterRole, and nothing of this project's", () => {
    const plan = planOf({ vendorImages: true, tenantPod: { idleTimeoutSeconds: 120 } });
    const shared = { LOG_LEVEL: "info", ENV: "dev", OTEL_EXPORTER_OTLP_ENDPOINT: "" };
    const wiring = {
      IDENTITY_GRPC_ADDR: "identity.paper-board.svc.cluster.local:50051",
      K8S_NAMESPACE: "paper-board",
      K8S_DNS_SUFFIX: "paper-board.svc.cluster.local",
    };
    assert.deepEqual(variablesIn(plan, "server"), { ...shared, GRPC_PORT: "50051" });
    assert.deepEqual(variablesIn(plan, "router"), {
      ...shared,
      ...wiring,
      ROUTER_HTTP_PORT: "8080",
      TENANT_GRPC_PORT: "50051",
    });
    assert.deepEqual(variablesIn(plan, "controller"), {
      ...shared,
      ...wiring,
      GRPC_PORT: "50051",
      IDLE_TIMEOUT_MINUTES: "2",
      TENANT_POD_IMAGE: "ghcr.io/paper-board/runtime-server:v0.1.0",
      TENANT_POD_CPU_REQUEST: "100m",
      TENANT_POD_CPU_LIMIT: "500m",
      TENANT_POD_MEMORY_REQUEST: "128Mi",
      TENANT_POD_MEMORY_LIMIT: "512Mi",
    });
    assert.equal(imageIn(plan, "router"), "ghcr.io/paper-board/runtime-router:v0.1.0");
    assert.deepEqual(
      objectIn(plan, "ClusterRole/runtime-controller").rules.map(({ resources, verbs }) => `${resources}: ${verbs}`),
      ["deployments", "services"].map((kind) => `${kind}: get,list,create,update,patch,delete`),
    );
    assert.equal(objectIn(plan, "ClusterRoleBinding/runtime-controller").roleRef.kind, "ClusterRole");
    assert.ok(!planOf({}).entries.some(({ object }) => object.kind.startsWith("Cluster")));
  });

  it("runs the release's image, unless the values name another than the chart's", () => {
    const images = { runtimeServer: pinned("app") };
    const overrides = { tenantPod: { image: { tag: "v2" } }, router: { image: { tag: "v2" } } };
    assert.deepEqual(
      ["server", "t-*"].map((name) => imageIn(planOf(CHART, { images }), name)),
      [pinned("app"), pinned("app")],
    );
    assert.equal(imageIn(planOf(overrides, { images }), "t-*"), "ghcr.io/paper-board/runtime-server:v2");
    assert.deepEqual(
      [CHART, overrides, { ...overrides, vendorImages: true }].map((values) =>
        Object.keys(tenantRuntime.imageOverrides(configOf(values))).map((key) => key.split(".")[1]),
      ),
      [[], ["tenantPod"], ["tenantPod", "router"]],
    );
  });

  for (const [values, expected, more] of [
    [{ migrator: { enabled: true } }, /migrator\.enabled.*no schema/],
    [{ controller: { replicas: 2 } }, /controller\.replicas/],
    [{ ...CHART, namespace: "other" }, /k8sDNSSuffix.*does not lead to the namespace other/],
    [{ router: { config: { httpPort: 8081 } } }, /httpPort.*health port/],
    [{ router: { config: { loglevel: "info" } } }, /loglevel.*logLevel/],
    [{ server: { image: { repository: "app:v1" } } }, /server\.image\.repository.*no scheme or tag/],
    [{ tenantPod: { idleTimeoutSeconds: 59 } }, /idleTimeoutSeconds.*could look idle/],
    [{ lifecycle: { removeAfterSeconds: 7 } }, /removeAfterSeconds.*before it counts as idle/],
    [{ vendorImages: true, tenantPod: { idleTimeoutSeconds: 90 } }, /multiple of 60/],
    [{ vendorImages: true, lifecycle: { maxTenants: 5 } }, /maxTenants.*do not read it/],
    [{}, /images\.runtimeRouter.*vendorImages/, { images: { runtimeRouter: "router:1" } }],
  ] as const) {
    it(`refuses ${expected.source}`, () => {
      const parsed = read(values, more);
      assert.ok(!parsed.ok && parsed.problems.length === 1, JSON.stringify(parsed));
      assert.match(formatProblem(parsed.problems[0]!), expected);
    });
  }

  it("accepts only what the controller and the router then accept, and passes it on intact", async () => {
    const seconds = fc.oneof(fc.integer({ min: 0, max: 200 }), fc.integer({ min: 0, max: 3_000_000 }));
    const times = {
      lastSeenSeconds: seconds,
      removeAfterSeconds: seconds,
      idleSweepSeconds: seconds,
      maxTenants: seconds,
    };
    const otlpEndpoint = fc.constantFrom("", "otel:4318", "http://otel/x", "otel", "otel:99999", "http://[");
    let accepted = 0;
    const property = fc.property(
      fc.record(times, { requiredKeys: [] }),
      seconds,
      otlpEndpoint,
      (lifecycle, idle, otlpEndpoint) => {
        const parsed = read({
          lifecycle,
          tenantPod: { idleTimeoutSeconds: idle },
          server: { config: { otlpEndpoint } },
        });
        if (!parsed.ok) return;
        accepted++;
        const env = (name: string) => ({
          ...variablesIn(planStack(parsed.config), name),
          ROUTER_TOKEN: "x".repeat(16),
        });
        const controller = readControllerSettings(env("controller"));
        const router = readRouterSettings(env("router"));
        assert.deepEqual(
          [controller.idleMs, controller.maxTenants, router.lastSeenMs],
          [idle * 1000, lifecycle.maxTenants ?? 1000, controller.lastSeenMs],
        );
      },
    );
    await fc.assert(property, SEEDED);
    assert.ok(accepted > 10);
  });
});

describe("the tenant runtime's Plan", () => {
  const env = { config: { env: "staging" } };
  const clean = { server: env, controller: env, router: env };

  for (const [values, expected] of [
    [{}, []],
    [{ networkPolicies: false }, ["tenants-isolated"]],
    [{ server: { ...env, service: { type: "LoadBalancer" } } }, ["tenants-isolated"]],
    [{ router: {} }, ["runtime-env-matches"]],
    [{ tenantPod: { resources: { requests: { cpu: "2" }, limits: { cpu: "1" } } } }, ["runtime-variables-valid"]],
    [{ tenantPod: { image: { tag: "v2" } } }, ["images-pinned"]],
  ] as const) {
    it(`finds ${expected.join() || "nothing"} in staging with ${JSON.stringify(values)}`, () => {
      assert.deepEqual(
        findingsOf(planOf({ ...clean, ...values }, STAGING)).map(({ rule }) => rule),
        expected,
      );
    });
  }

  for (const [operator, values, expected] of [
    ["In", ["other"], ["tenants-isolated"]],
    ["NotIn", ["other"], []],
    ["Exists", undefined, ["tenants-isolated"]],
    ["DoesNotExist", undefined, []],
  ] as const)
    it(`finds ${expected.join() || "nothing"} if the only policy selects by ${operator} of a label that tenants lack`, () => {
      const plan = planOf({ ...clean, networkPolicies: false }, STAGING);
      const { namespace } = plan.pods[0]!.object.metadata;
      const spec = { podSelector: { matchExpressions: [{ key: "team", operator, values }] } };
      const object = {
        apiVersion: "networking.k8s.io/v1",
        kind: "NetworkPolicy",
        metadata: { name: "a", namespace },
        spec,
      };
      const findings = findingsOf(buildPlan({ ...plan, declared: [...plan.declared, { object }] }));
      assert.deepEqual(
        findings.map(({ rule }) => rule),
        expected,
      );
    });

  for (const [values, restarts] of [
    [{ router: { config: { logLevel: "debug" } } }, ["runtime-router"]],
    [{ lifecycle: { maxTenants: 5 } }, ["runtime-controller"]],
    [{ tenantPod: { resources: { limits: { memory: "1Gi" } } } }, ["runtime-controller", "runtime-t-*"]],
    [{ router: { replicas: 5 } }, []],
  ] as const) {
    it(`restarts ${restarts.join() || "nothing"} for ${JSON.stringify(values)}`, () => {
      assert.deepEqual(
        impactOf(planOf({}), planOf(values), new Map()).map(({ workload }) => workload),
        restarts,
      );
    });
  }

  it("gives pull secrets to the tenants' pods too, and makes no token that exists", () => {
    const existingSecrets = ["registry", "runtime-router-token"];
    const plan = planOf({ existingSecrets }, { imagePullSecrets: ["registry"] });
    assert.deepEqual(podIn(plan, "runtime-t-*").imagePullSecrets, [{ name: "registry" }]);
    assert.ok(!plan.declared.some(({ object }) => idOf(object).startsWith("Secret/")));
    assert.deepEqual(findingsOf(plan), []);
  });

  it("never lets a tenant's Service select the pod of another that had its name", async () => {
    const pod = readTenantPod({});
    const property = fc.property(fc.uuid(), fc.uuid(), fc.nat(300), (first, second, clashes) => {
      const short = tenant.shortIdsFor(first).drop(clashes).next().value!;
      assert.equal(short, first.slice(0, 8) + (clashes > 0 ? `-${clashes + 1}` : ""));
      const tenantIdentity = { id: tenant.parseTenantId(first.toUpperCase())!, short };
      const service = tenant.buildTenantService(tenantIdentity, pod);
      const selects = (id: string) =>
        covers(tenant.buildTenantDeployment({ id, short }, pod).spec.template.metadata.labels, service.spec.selector);
      assert.deepEqual(
        [tenant.tenantOf(service.metadata), selects(first), selects(second)],
        [tenantIdentity, true, first === second],
      );
    });
    await fc.assert(property, SEEDED);
  });
});
