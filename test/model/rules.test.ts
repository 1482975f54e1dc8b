import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { face } from "../../model/face/system.ts";
import { UNKNOWN } from "../../model/kube/manifest.ts";
import { blocks, findingId, judge } from "../../model/plan/judge.ts";
import { buildPlan } from "../../model/plan/plan.ts";
import { rulesOf } from "../../model/plan/rules/shared.ts";
import { planStack } from "../../model/stack/stack.ts";
import { findingsOf, NOW, planOf } from "../support/plans.ts";
import { configOf, pinned } from "../support/stacks.ts";

const RULES = rulesOf([face]);
const storage = {};
const controlPlane = (spec: object) => planOf("prod", { controlPlane: { storage, ...spec } });
const runner = (spec: object) => planOf("prod", { runners: { etl: spec } });
const env = (name: string, value: string) => controlPlane({ env: [{ name, value }] });
const fromSecret = (name: string, secret: string, key: string, optional?: boolean) => ({
  name,
  valueFrom: { secretKeyRef: { name: secret, key, optional } },
});

/** The prod stack with its objects changed by hand. */
function edited(id: string, edit: (object, declared) => unknown) {
  const plan = planOf("prod");
  const declared = structuredClone([...plan.declared]);
  const found = declared.find(({ object }) => `${object.kind}/${object.metadata.name}` === id)!;
  edit(found.object, found);
  return buildPlan({ ...plan, declared });
}
const sleevePod = (edit: (pod, container) => unknown) =>
  edited("Deployment/face-frontend", ({ spec }) => edit(spec.template.spec, spec.template.spec.containers[0]));

/** A stack whose store is store.example.com, with backups. */
const backedUpTo = (stack: string, url: string, bucket = "backups", more = {}) =>
  planOf(stack, {
    objectStore: { endpoint: "store.example.com:9000", tls: true },
    backup: { url, bucket, image: pinned("rclone"), ...more },
  });
const storeAt = (endpoint: string) => planOf("prod", { objectStore: { endpoint, tls: true } });

type Case = () => ReturnType<typeof planOf>;
const SIGNER = { identity: "ci", issuer: "https://id.example.com" };

const CASES: Record<string, { fails: [Case, RegExp][]; passes: Case[] }> = {
  "backup-store-apart": {
    fails: [
      "https://store.example.com:9000",
      "https://STORE.example.com.:9000/",
      "https://store.example.com",
      "https://face.store.example.com",
    ].map((url) => [() => backedUpTo("prod", url), /FACE's own store/]),
    passes: [
      () => backedUpTo("prod", "https://vault.store.example.com"),
      () => backedUpTo("dev", "https://store.example.com"),
    ],
  },
  "backup-bucket-apart": {
    fails: [
      ...["core", "face"].map((bucket): [Case, RegExp] => [
        () => backedUpTo("dev", "https://store.example.com", bucket),
        /own bucket/,
      ]),
      [() => backedUpTo("dev", "https://store.example.com", "more", { moreBuckets: ["more"] }), /own bucket more/],
      [() => backedUpTo("dev", "https://core.store.example.com"), /own bucket core/],
    ],
    passes: [
      () => backedUpTo("dev", "https://vault.example.com", "face"),
      () => backedUpTo("dev", "https://store.example.com"),
    ],
  },
  "backup-over-tls": {
    fails: [
      "http://vault.example.com",
      "http://10.0.0.7:9000",
      "http://vault.svc.example.com",
      "http://s3.eu.svc.example.com",
    ].map((url) => [() => backedUpTo("prod", url), /plain HTTP/]),
    passes: [
      () => backedUpTo("prod", "http://vault.backups.svc:9000"),
      () => backedUpTo("prod", "http://vault.backups.svc.cluster.local:9000"),
      () => backedUpTo("dev", "http://vault.example.com"),
    ],
  },
  "backup-lateness-fits": {
    fails: [
      [
        () => backedUpTo("prod", "https://s3.example.com", "backups", { schedule: "0 2 * * 0", lateAfterHours: 26 }),
        /up to 168 hours/,
      ],
    ],
    passes: [() => backedUpTo("prod", "https://s3.example.com", "backups", { schedule: "0 2 * * 0" })],
  },
  "store-not-aws": {
    fails: [
      "s3.amazonaws.com:443",
      "s3.eu-west-1.amazonaws.com:443",
      "s3-fips.dualstack.us-east-1.amazonaws.com:443",
    ].map((endpoint) => [() => storeAt(endpoint), /only one account/]),
    passes: [
      () => storeAt("minio-1234.eu-west-1.elb.amazonaws.com:443"),
      () => storeAt("s3-proxy.eu-west-1.elb.amazonaws.com:443"),
    ],
  },
  "tenants-match": {
    fails: [
      [
        () => runner({ tenant: "other" }),
        /FaceInstance\/etl: its tenant is other, but ControlPlane\/face-control-plane reads results under acme/,
      ],
      [() => planOf("prod", { staticRunner: { tenant: "other" } }), /Deployment\/face-runner: its tenant is other/],
      [() => controlPlane({ tenant: "other" }), /its tenant is acme/],
    ],
    passes: [
      () => runner({ tenant: "acme" }),
      () => edited("ControlPlane/face-control-plane", ({ spec }) => delete spec.tenant),
    ],
  },
  "objects-acceptable": {
    fails: [
      [() => runner({ resources: { requests: { cpu: "2" }, limits: { cpu: "1" } } }), /more cpu than its limit/],
      [() => runner({ resources: { requests: { "nvidia.com/gpu": "1" } } }), /cannot be shared/],
      [() => planOf("prod", { pods: { volumes: [{ name: "state", emptyDir: {} }] } }), /two volumes named state/],
      [() => env("LONG", "hunter2".repeat(200_000)), /over 1 MiB/],
    ],
    passes: [() => planOf("prod"), () => runner({ gpu: true, resources: { requests: { memory: "9Gi" } } })],
  },
  "records-shared": {
    fails: [[() => env("OBJECTSTORE_BUCKET", "records"), /FaceInstance\/etl: its OBJECTSTORE_BUCKET is not that of/]],
    passes: [() => env("OBJECTSTORE_BUCKET", "core")],
  },
  "vendor-fields": {
    fails: [
      [() => planOf("dev", { operator: { install: false }, controlPlane: { storage } }), /does not know storage/],
    ],
    passes: [() => planOf("dev", { operator: { install: false } }), () => planOf("prod")],
  },
  "network-policies": {
    fails: [[() => planOf("prod", { networkPolicies: undefined }), /no network policies.*Set face:networkPolicies/]],
    passes: [() => planOf("prod"), () => planOf("staging"), () => planOf("dev")],
  },
  "required-secrets-exist": {
    fails: [
      [
        () => planOf("dev", { existingSecrets: [] }),
        /Secret core-mesh-ca \(keys MESH_CA_CERT, MESH_CA_KEY\) does not exist.*facectl mesh-ca/,
      ],
      [
        () => planOf("prod", { existingSecrets: ["core-mesh-ca", "objectd-key-face-app", "face-backup"] }),
        /objectstore-creds .* face:objectStoreAccessKey/,
      ],
      [
        () => runner({ env: [fromSecret("HUBSPOT_API_KEY", "hubspot", "token")] }),
        /FaceInstance\/etl: Secret hubspot \(key token\) does not exist/,
      ],
      [
        () => runner({ env: [fromSecret("OTHER", "face-session", "other")] }),
        /Secret face-session lacks the key other/,
      ],
      [() => planOf("prod", { imagePullSecrets: ["registry"] }), /Secret registry does not exist/],
      [
        () =>
          planStack(configOf("dev"), {
            existingSecrets: [{ namespace: "face-dev", name: "core-mesh-ca", keys: ["MESH_CA_CERT"] }],
          }),
        /lacks the key MESH_CA_KEY/,
      ],
      [
        () => edited("Secret/face-session", ({ metadata }) => (metadata.namespace = "elsewhere")),
        /Secret face-session .* does not exist/,
      ],
    ],
    passes: [() => runner({ env: [fromSecret("HUBSPOT_API_KEY", "hubspot", "token", true)] })],
  },
  "resources-valid": {
    fails: [
      [
        () => edited("FaceInstance/etl", ({ spec }) => (spec.tenant = UNKNOWN)),
        /spec\.tenant is invalid or not yet known/,
      ],
    ],
    passes: [() => edited("FaceInstance/etl", ({ spec }) => (spec.fieldOfANewerCrd = 1))],
  },
  "control-plane-ref-resolves": {
    fails: [[() => runner({ controlPlaneRef: { name: "other" } }), /refers to ControlPlane\/other/]],
    passes: [() => controlPlane({ name: "main" })],
  },
  "runner-endpoint-resolves": {
    fails: [
      [() => runner({ suspend: true }), /reaches a suspended runner/],
      [() => planOf("prod", { runners: { a: {}, b: {} } }), /reaches no runner.*for example to face-runner-a:7102/],
      [() => controlPlane({ managedRunnerEndpoint: "face-runner-etl:7100" }), /reaches no runner/],
      [() => controlPlane({ managedRunnerEndpoint: "face-runner-etl.other.svc:7102" }), /reaches no runner/],
      [
        () =>
          planOf("prod", {
            controlPlane: { managedRunnerEndpoint: "face-runner-etl:7102" },
            runners: { etl: { ambassador: { enabled: true } } },
          }),
        /face-runner-etl:8443/,
      ],
      [() => env("MANAGED_RUNNER_ENDPOINT", "nowhere:7102"), /reaches no runner/],
    ],
    passes: [
      () => controlPlane({ managedRunnerEndpoint: "face-runner-etl.face-prod.svc.cluster.local:7102" }),
      () => planOf("prod", { runners: {}, staticRunner: {} }),
      () => planOf("prod", { runners: {}, staticRunner: { ambassador: { enabled: true } } }),
      () => runner({ ambassador: { enabled: true, listenPort: 9443 } }),
    ],
  },
  "runners-are-reached": {
    fails: [[() => planOf("prod", { staticRunner: {} }), /FaceInstance\/etl: it runs, but/]],
    passes: [() => planOf("prod", { staticRunner: {}, runners: { etl: { suspend: true } } })],
  },
  "one-writer": {
    fails: [
      [() => controlPlane({ replicas: 2 }), /its 2 replicas/],
      [
        () =>
          planOf("prod", {
            controlPlane: { litestreamBucket: "one" },
            runners: { etl: { env: [{ name: "MINIO_BUCKET", value: "one" }] } },
          }),
        /shares a Litestream bucket/,
      ],
    ],
    passes: [() => controlPlane({ replicas: 0, litestreamBucket: "own" })],
  },
  "host-path-pinned": {
    fails: [[() => controlPlane({ storage: undefined, nodeSelector: { pool: "face" } }), /keeps state on host paths/]],
    passes: [() => controlPlane({ storage: undefined, nodeSelector: { "kubernetes.io/hostname": "node-1" } })],
  },
  "key-protected": {
    fails: ["Secret/core-envelope-kek", "Namespace/face-prod"].map((id) => [
      () => edited(id, (_object, declared) => (declared.protect = false)),
      /not protected/,
    ]),
    passes: [() => edited("Secret/face-session", (_object, declared) => (declared.protect = false))],
  },
  "key-escrowed": {
    fails: [{}, { generation: 2, escrowed: { generation: 1, fingerprint: `sha256:${"0".repeat(32)}` } }].map(
      (envelopeKey) => [() => planOf("prod", { envelopeKey }), /no copy of its current envelope key/],
    ),
    passes: [() => planOf("prod"), () => planOf("staging")],
  },
  "backed-up": {
    fails: [[() => planOf("prod", { backup: undefined }), /it has no backups/]],
    passes: [() => planOf("prod"), () => planOf("staging")],
  },
  "database-kept": {
    fails: [
      ...["/tmp/face.db", "face.db", "/data/../face.db", "/data/", "/database/face.db", "/data/$(POD_NAME).db"].map(
        (path): [Case, RegExp] => [() => env("SQLITE_PATH", path), /SQLITE_PATH is not a plain path below \/data/],
      ),
      [() => controlPlane({ env: [fromSecret("SQLITE_PATH", "paths", "db", true)] }), /SQLITE_PATH is not a plain/],
      [
        () => planOf("dev", { controlPlane: { objectStoreEndpoint: "", ephemeralDatabase: true } }),
        /would go with each pod/,
      ],
      [
        () => planOf("dev", { controlPlane: { objectStoreEndpoint: "", restoreFrom: { bucket: "old" } } }),
        /no object store to restore/,
      ],
    ],
    passes: [() => env("SQLITE_PATH", "/data/other.db"), () => controlPlane({ ephemeralDatabase: true })],
  },
  "store-set": {
    fails: [[() => planOf("staging", { objectStore: { endpoint: "" } }), /it has no object store/]],
    passes: [() => planOf("dev", { objectStore: { endpoint: "" } })],
  },
  "memory-usable": {
    fails: [
      [
        () => edited("ControlPlane/face-control-plane", ({ spec }) => (spec.resources.requests.memory = "512m")),
        /face-backend has 512m of memory, in thousandths/,
      ],
      [() => runner({ helperResources: { limits: { memory: "2Mi" } } }), /has 2Mi of memory, too little/],
      [() => sleevePod((_pod, { resources }) => (resources.limits.memory = "256m")), /face-frontend has 256m/],
    ],
    passes: [() => controlPlane({ resources: { requests: { memory: "512M" } } })],
  },
  "restore-has-effect": {
    fails: [
      [
        () => controlPlane({ litestreamBucket: "same", restoreFrom: { bucket: "same" } }),
        /restore from its own bucket/,
      ],
    ],
    passes: [() => controlPlane({ litestreamBucket: "new", restoreFrom: { bucket: "old" } })],
  },
  "no-literal-secrets": {
    fails: [
      ...["ADMIN_PASSWORD", "TIDE_ENVELOPE_KEK", "LICENSE", "SLACK_TOKEN"].map((name): [Case, RegExp] => [
        () => env(name, "hunter2"),
        /holds a secret as a literal/,
      ]),
      [() => env("DATABASE_URL", "postgres://app:hunter2@db/app"), /DATABASE_URL holds a secret/],
      ...["RCLONE_CONFIG_VAULT_SECRET_ACCESS_KEY", "RCLONE_S3_SSE_CUSTOMER_KEY_BASE64"].map((name): [Case, RegExp] => [
        () => backedUpTo("prod", "https://s3.example.com", "backups", { env: [{ name, value: "hunter2" }] }),
        /CronJob\/face-backup.* holds a secret/,
      ]),
      [
        () =>
          planOf("prod", {
            checks: [{ name: "login", image: pinned("curl"), env: [{ name: "PASSWORD", value: "hunter2" }] }],
          }),
        /PASSWORD holds a secret/,
      ],
      [() => env("NOTE", "key=$(CORE_ENVELOPE_KEK)"), /NOTE copies the secret CORE_ENVELOPE_KEK/],
      [
        () =>
          runner({ env: [fromSecret("OWN", "face-session", "AUTH_JWT_SECRET"), { name: "NOTE", value: "$(OWN)" }] }),
        /copies the secret OWN/,
      ],
      [
        () =>
          runner({ env: [{ name: "LICENSE", value: "hunter2" }, fromSecret("LICENSE", "license", "LICENSE", true)] }),
        /LICENSE holds/,
      ],
    ],
    passes: [
      () => env("NOTE", "$$(CORE_ENVELOPE_KEK) $(POD_NAME)"),
      () => env("FACE_RECAPTCHA_SECRET_FILE", "/file"),
      () => env("INFERENCE_API_KEY", ""),
    ],
  },
  "no-fatal-variables": {
    fails: [
      [() => env("OBJECTSTORE_USE_SSL", "false"), /OBJECTSTORE_USE_SSL stops FACE/],
      [() => env("EMBEDDING_FORMAT", "other"), /EMBEDDING_FORMAT is none of/],
      [() => env("SECRET_BACKEND", "vault"), /neither env nor file/],
      [() => env("RUNNER_ENROLL_ADDR", "host:1"), /without a token/],
      [() => runner({ env: [{ name: "RAFT_NODE_ID", value: "2" }] }), /stops a runner/],
      [() => runner({ env: [{ name: "SERVICE_ROLE", value: "Runner" }] }), /the other role/],
      [() => planOf("prod", { objectStore: { endpoint: "s3.example.com:9000" } }), /in cleartext/],
    ],
    passes: [
      () => env("EMBEDDING_FORMAT", "raw"),
      () => planOf("prod", { objectStore: { endpoint: "objectd.storage.svc:9000" } }),
    ],
  },
  "no-ignored-variables": {
    fails: [
      [() => env("FACE_TENANT", "other"), /FACE_TENANT is reserved/],

      [() => env("LLAMA_REMOTE_URL", "http://model"), /is retired.*Use INFERENCE_REMOTE_URL/],
    ],
    passes: [() => env("FACE_ADMIT_MAX", "2")],
  },
  "inference-url-set": {
    fails: [
      [() => planOf("prod", { inferenceUrl: undefined }), /no inference URL/],
      [() => env("INFERENCE_REMOTE_URL", " "), /no inference URL/],
    ],
    passes: [() => edited("FaceInstance/etl", ({ spec }) => delete spec.env)],
  },
  "no-demo-data": {
    fails: [
      [() => env("RUNINK_VARIANT", "Demo"), /seeds demo data/],
      [() => env("DEMO_SEED_DATA", "true"), /seeds demo data/],
      [() => env("DEMO_SEED_DATA", "$(OTHER)"), /cannot be checked/],
      [() => env("DEMO_SEED_DATA", UNKNOWN), /could not be evaluated: DEMO_SEED_DATA .* not known before the update/],
    ],
    passes: [() => env("RUNINK_VARIANT", "standard"), () => env("DEMO_SEED_DATA", "false")],
  },
  "protections-on": {
    fails: Object.entries({
      RUNNER_ENROLL_TLS: "false",
      FACE_RATE_RPS: "0.0",
      FACE_MODEL_CAP_ASK_PER_HOUR: "0",
      FACE_PROMPT_GUARD: "off",
      FACE_RALPH_JUDGEMENT: "disabled",
    }).map(([name, value]) => [() => env(name, value), /turns off/]),
    passes: [() => env("FACE_RATE_RPS", "20")],
  },
  "no-stand-ins": {
    fails: [
      [() => controlPlane({ image: pinned("face-backend-stand-in") }), /is a stand-in/],
      [() => planOf("prod", { objectStore: { bundled: true } }), /bundled store keeps one copy/],
    ],
    passes: [() => planOf("dev")],
  },
  "same-image": {
    fails: [[() => runner({ image: pinned("backend", "1") }), /its image is not that of ControlPlane/]],
    passes: [() => runner({ image: pinned("mirror/backend") })],
  },
  "liveness-not-readyz": {
    fails: [{ path: "/readyz" }, { livenessPath: "/readyz?verbose" }].map((probes) => [
      () => runner({ probes }),
      /asks \/readyz/,
    ]),
    passes: [() => runner({ probes: { readinessPath: "/readyz" } })],
  },
  "no-deprecated-fields": {
    fails: [[() => runner({ inference: { gpuLayers: 0 } }), /inference\.gpuLayers is deprecated/]],
    passes: [() => runner({ inference: { model: "coder" } })],
  },
  "images-signed": {
    fails: [[() => planOf("dev", { signatures: { "docker.io": SIGNER } }), /who must have signed face\.test/]],
    passes: [() => planOf("dev"), () => planOf("dev", { signatures: { "face.test": SIGNER } })],
  },
  "images-pinned": {
    fails: [
      [() => controlPlane({ image: "registry.example.com:5000/backend:1" }), /backend:1 is a tag/],
      [() => planOf("prod", { nodeImage: undefined }), /Deployment\/face-operator: \S+node:.* in face:nodeImage/],
      [() => controlPlane({ image: UNKNOWN }), /could not be evaluated/],
    ],
    passes: [() => controlPlane({ image: pinned("backend:1") })],
  },
  "hardened-pods": {
    fails: [
      [() => sleevePod((pod) => (pod.hostPID = true)), /shares the node's namespaces/],
      [() => sleevePod((pod) => delete pod.securityContext), /may run as root, has no seccomp profile/],
      [() => sleevePod((_pod, container) => (container.securityContext.privileged = true)), /can gain privileges/],
      [
        () => sleevePod((_pod, container) => (container.securityContext.capabilities.add = ["CHOWN"])),
        /keeps capabilities/,
      ],
      [() => sleevePod((_pod, container) => delete container.resources.limits), /lacks requests or a memory limit/],
    ],
    passes: [() => planOf("dev", { staticRunner: {}, controlPlane: { ambassador: { enabled: true } } })],
  },
  "no-wildcard-rbac": {
    fails: [
      [() => edited("Role/face-operator", ({ rules }) => rules[0].verbs.push("*")), /grants a wildcard/],
      [
        () => edited("RoleBinding/face-operator", ({ roleRef }) => (roleRef.name = "cluster-admin")),
        /grants a wildcard/,
      ],
    ],
    passes: [() => planOf("prod")],
  },
  "edge-tls": {
    fails: [
      [() => planOf("prod", { edge: { host: "face.example.com" } }), /face\.example\.com is served without TLS/],
      [() => edited("Ingress/face-frontend", ({ spec }) => (spec.tls[0].hosts = ["other.example.com"])), /without TLS/],
      [() => planOf("prod", { edge: { host: "a.test", gateway: { className: "envoy" } } }), /no HTTPS listener/],
      [() => planOf("prod", { edge: { host: "a.test", gateway: { name: "public" } } }), /every listener/],
    ],
    passes: [
      () => edited("Ingress/face-frontend", ({ spec }) => (spec.tls[0].hosts = ["*.example.com"])),
      () => planOf("prod", { edge: { host: "*.a.test", tlsSecret: "tls" } }),
      () => planOf("prod", { edge: { host: "a.test", tlsSecret: "tls", gateway: { className: "envoy" } } }),
      () => planOf("prod", { edge: { host: "a.test", gateway: { name: "public", listener: "https" } } }),
    ],
  },
};

describe("the rules", () => {
  it("find nothing in the shipped stacks", () => {
    assert.deepEqual(
      ["dev", "staging", "prod"].flatMap((name) => findingsOf(planOf(name))),
      [],
    );
  });

  for (const { id } of RULES) {
    const messagesOf = (plan: Case) =>
      findingsOf(plan())
        .filter(({ rule }) => rule === id)
        .map(({ message }) => message);
    it(`${id} fails, with a fix and no secret`, () => {
      for (const [plan, message] of CASES[id]!.fails) {
        const [first = "no finding", ...others] = messagesOf(plan);
        assert.match(first, message);
        assert.match(first, /\. [A-Z].*\.$/);
        assert.doesNotMatch([first, ...others].join(), /hunter2/);
      }
    });
    it(`${id} passes`, () => assert.deepEqual(CASES[id]!.passes.flatMap(messagesOf), []));
  }

  it("grow stricter from dev to prod, and are strictest when no environment is known", () => {
    const plan = controlPlane({
      env: ["DEMO_SEED_DATA", "ADMIN_PASSWORD", "OBJECTSTORE_USE_SSL"].map((name) => ({ name, value: "true" })),
    });
    const levelsIn = (environment) =>
      findingsOf({ ...plan, environment })
        .map(({ level }) => level[0])
        .join("");
    assert.deepEqual(["dev", "staging", "prod", undefined].map(levelsIn), ["mm", "mma", "mmm", "mmm"]);
  });

  it("fail when one cannot be evaluated, even one that only warns, and quote nothing", () => {
    const rule = { ...RULES.find(({ id }) => id === "no-deprecated-fields")!, check: () => JSON.parse("hunter2") };
    const [finding] = judge(planOf("dev"), [rule], NOW).findings;
    assert.ok(blocks(finding!));
    assert.doesNotMatch(finding!.message, /hunter2/);
  });
});

describe("exceptions", () => {
  const exception = {
    rule: "one-writer",
    resource: "ControlPlane/face-control-plane",
    reason: "a trial",
    owner: "ops",
    expires: "2027-03-31",
  };
  const outcome = (at: string, fields = {}, plan = controlPlane({ replicas: 2 })) => {
    const { findings, exceptions } = judge({ ...plan, exceptions: [{ ...exception, ...fields }] }, RULES, new Date(at));
    return [exceptions[0]!.state, findings.some(blocks)];
  };

  it("apply to the end of their last day, and are flagged for the two weeks before", () => {
    assert.deepEqual(outcome("2027-03-16T23:59:59Z"), ["applies", false]);
    assert.deepEqual(outcome("2027-03-17T00:00:00Z"), ["expiring", false]);
    assert.deepEqual(outcome("2027-03-31T23:59:59Z"), ["expiring", false]);
    assert.deepEqual(outcome("2027-04-01T00:00:00Z"), ["expired", true]);
  });

  it("match one rule on one resource in one namespace", () => {
    for (const other of [{ rule: "same-image" }, { resource: "ControlPlane/other" }, { namespace: "other" }]) {
      assert.deepEqual(outcome("2027-01-01", other), ["unused", true]);
    }
  });

  it("cannot be smuggled in for a rule that accepts none", () => {
    assert.deepEqual(
      outcome("2027-01-01", { rule: "tenants-match", resource: "FaceInstance/etl" }, runner({ tenant: "other" })),
      ["unused", true],
    );
  });

  it("are not needed in a rollback for a finding that is deployed already", () => {
    const inherited = JSON.stringify(findingsOf(controlPlane({ replicas: 2 })).map(findingId));
    const { findings } = judge(controlPlane({ replicas: 2, probes: { path: "/readyz" } }), RULES, NOW, inherited);
    assert.deepEqual(
      findings.map(({ rule, level }) => `${rule} ${level}`),
      ["one-writer advisory", "liveness-not-readyz mandatory"],
    );
  });
});
