import { describe, it } from "mocha";
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { defaultLitestreamBucket } from "../../model/face/backend/env.ts";
import { runnerName } from "../../model/face/contract.ts";
import { literalOf, literals, mergeEnv, referencesIn } from "../../model/pod/env.ts";
import { bucket, serviceName } from "../../model/values/fields.ts";
import { parseQuantity } from "../../model/values/quantity.ts";
import { envOf, objectIn, planOf, podIn, SEEDED } from "../support/plans.ts";
import { pinned } from "../support/stacks.ts";

const controlPlanePod = (controlPlane = {}, more = {}) =>
  podIn(planOf("dev", { controlPlane, ...more }), "face-control-plane");
const runnerPod = (etl = {}, more = {}) => podIn(planOf("dev", { runners: { etl }, ...more }), "face-runner-etl");

describe("the control plane's pod", () => {
  it("has the documented steps in order, with the keeper before the restore and Litestream as a native sidecar", () => {
    const { initContainers, containers } = controlPlanePod();
    assert.deepEqual(
      [...initContainers, ...containers].map(({ name, command, restartPolicy }) => [
        name,
        name === "litestream-copy" ? "" : command.join(" "),
        restartPolicy,
      ]),
      [
        [
          "connections-perms",
          "sh -c chown 1000:1000 /data && chmod 0700 /data && chown 1000:1000 /connections && chmod 0700 /connections",
          undefined,
        ],
        ["raft-perms", "sh -c chown 1000:1000 /raft && chmod 0750 /raft", undefined],
        ["ensure-bucket", "/app/server ensure-bucket", undefined],
        ["litestream-copy", "", undefined],
        ["keeper", "node --max-semi-space-size=4 /program/main.mjs", "Always"],
        [
          "litestream-restore",
          "litestream restore -if-db-not-exists -if-replica-exists -config /app/litestream.yml /data/face.db",
          undefined,
        ],
        ["litestream", "litestream replicate -config /app/litestream.yml", "Always"],
        ["face-backend", "/app/server serve --port 7100", undefined],
      ],
    );
  });

  it("has the documented environment", () => {
    const spec = {
      raftNodeId: 3,
      embeddingUrl: "http://embed",
      scheduleExecuteFetch: true,
      litestreamBucket: "replica",
    };
    assert.deepEqual(envOf(controlPlanePod(spec).containers[0]), {
      SERVICE_ROLE: "server",
      PORT: "7100",
      FACE_ADMIT_MAX: "1",
      FACE_ADMIT_QUEUE: "32",
      SQLITE_PATH: "/data/face.db",
      FACE_CONNECTIONS_DIR: "/connections",
      FACE_APPFS_DIR: "/connections/appfs",
      RAFT_NODE_ID: "3",
      RAFT_DATA_DIR: "/raft",
      RAFT_MTLS_ADDR: ":7443",
      RAFT_PEERS: "3@face-control-plane:7443",
      RAFT_ADVERTISE_HOST: "face-control-plane",
      POD_NAMESPACE: "v1:metadata.namespace",
      POD_NAME: "v1:metadata.name",
      INFERENCE_REMOTE_URL: "http://model-router.inference:8080",
      EMBEDDING_URL: "http://embed",
      MANAGED_RUNNER_ENDPOINT: "face-runner-etl:7102",
      SCHEDULE_EXECUTE_FETCH: "true",
      OBJECTSTORE_ENDPOINT: "face-objectd:9000",
      MINIO_ENDPOINT: "face-objectd:9000",
      MINIO_BUCKET: "replica",
      OBJECTSTORE_ACCESS_KEY: "objectstore-creds:access-key",
      OBJECTSTORE_SECRET_KEY: "objectstore-creds:secret-key",
      OBJECTSTORE_VACUUM_ACCESS_KEY: "objectstore-creds:access-key",
      OBJECTSTORE_VACUUM_SECRET_KEY: "objectstore-creds:secret-key",
      MINIO_ACCESS_KEY: "objectstore-creds:access-key",
      MINIO_SECRET_KEY: "objectstore-creds:secret-key",
      AUTH_JWT_SECRET: "face-session:AUTH_JWT_SECRET",
      CORE_ENVELOPE_KEK: "core-envelope-kek:CORE_ENVELOPE_KEK",
      CORE_ENVELOPE_KEK_RETIRED: "core-envelope-kek:CORE_ENVELOPE_KEK_RETIRED:true",
      MESH_CA_CERT: "core-mesh-ca:MESH_CA_CERT",
      MESH_CA_KEY: "core-mesh-ca:MESH_CA_KEY",
      ADMIN_EMAIL: "face-control-plane-admin:email",
      ADMIN_PASSWORD: "face-control-plane-admin:password",
      OIDC_CLIENT_ID: "face-oauth:google-client-id:true",
      AUTH_ALLOWED_EMAILS: "face-oauth:allowed-emails:true",
      LICENSE: "license:LICENSE:true",
      LICENSE_PUBLIC_KEY: "license:LICENSE_PUBLIC_KEY:true",
      FACE_TENANT: "acme",
      RUNNER_ID: "face-control-plane",
    });
  });

  it("lets env override the operator's values, but not the reserved three", () => {
    const env = ["FACE_ADMIT_MAX", "MINIO_BUCKET", "FACE_TENANT", "RUNNER_ID", "FACE_APPFS_DIR"].map((name) => ({
      name,
      value: "own",
    }));
    const { containers, initContainers } = controlPlanePod({ env });
    const built = envOf(containers[0]);
    assert.deepEqual(
      env.map(({ name }) => built[name]),
      ["own", "own", "acme", "face-control-plane", "/connections/appfs"],
    );
    for (const litestream of initContainers.slice(-2)) {
      assert.deepEqual(Object.keys(envOf(litestream)).sort(), [
        "MINIO_ACCESS_KEY",
        "MINIO_BUCKET",
        "MINIO_ENDPOINT",
        "MINIO_SECRET_KEY",
        "SQLITE_PATH",
      ]);
      assert.equal(envOf(litestream).MINIO_BUCKET, "own");
    }
  });

  it("has probes that allow as long as the documented ones, and that can be tuned or left out", () => {
    const probesOf = (probes) => {
      const { startupProbe, readinessProbe, livenessProbe } = controlPlanePod({ probes }).containers[0];
      return [startupProbe, readinessProbe, livenessProbe].map(
        (probe) =>
          probe && `${probe.httpGet.path} ${probe.periodSeconds}s x${probe.failureThreshold} ${probe.timeoutSeconds}s`,
      );
    };
    assert.deepEqual(probesOf({}), ["/auth/config 1s x900 5s", "/auth/config 1s x30 5s", "/auth/config 30s x6 5s"]);
    const tuned = {
      path: "/a",
      readinessPath: "/b",
      startupSeconds: 25,
      readinessFailureThreshold: 1,
      livenessFailureThreshold: 2,
      timeoutSeconds: 9,
    };
    assert.deepEqual(probesOf(tuned), ["/a 1s x25 9s", "/b 1s x10 9s", "/a 30s x2 9s"]);
    assert.deepEqual(probesOf({ disabled: true }), [undefined, undefined, undefined]);
  });

  it("keeps each member's state apart on the host, or on a claim with no root step", () => {
    assert.deepEqual(
      controlPlanePod().volumes.flatMap(({ hostPath }) => hostPath?.path ?? []),
      [
        // The last part must never change: the database is there.
        "/var/lib/core/face-data/face-dev/face-control-plane/ff37e4b4a0ea",
        "/var/lib/core/face-connections/face-dev/face-control-plane/member-1",
        "/var/lib/core/raft/face-dev/face-control-plane/member-1",
      ],
    );
    const plan = planOf("dev", { controlPlane: { storage: { size: "2Gi", storageClassName: "fast" } } });
    assert.doesNotMatch(JSON.stringify(podIn(plan, "face-runner-etl")), /hostPath|"runAsUser":0/);
    const { spec } = objectIn(plan, "PersistentVolumeClaim/face-runner-etl-state");
    assert.deepEqual([spec.storageClassName, spec.resources.requests.storage], ["fast", "2Gi"]);
  });

  it("has no Litestream without a store, and gives https:// to FACE in its variable", () => {
    const bare = controlPlanePod({ objectStoreEndpoint: "" });
    assert.deepEqual(
      bare.initContainers.map(({ name }) => name),
      ["connections-perms", "raft-perms", "keeper"],
    );
    assert.doesNotMatch(JSON.stringify(bare), /MINIO|OBJECTSTORE/);
    const env = envOf(
      controlPlanePod({}, { objectStore: { endpoint: "s3.example.com:443", tls: true } }).containers[0],
    );
    assert.deepEqual(
      [env.OBJECTSTORE_ENDPOINT, env.MINIO_ENDPOINT],
      ["https://s3.example.com:443", "s3.example.com:443"],
    );
  });

  it("gives each replica a folder of its own, and /data the spec's emptyDir on request", () => {
    const dataOf = (spec) => {
      const { containers, volumes } = controlPlanePod({ storage: {}, ...spec });
      const { name, subPath } = containers[0].volumeMounts.find(({ mountPath }) => mountPath === "/data");
      return subPath ?? volumes.find((volume) => volume.name === name);
    };
    assert.equal(dataOf({}), "data/ff37e4b4a0ea");
    assert.equal(dataOf({ tenant: "globex", raftNodeId: 2, restoreFrom: { bucket: "old" } }), dataOf({}));
    assert.notEqual(dataOf({ litestreamBucket: "other" }), dataOf({}));
    assert.deepEqual(dataOf({ ephemeralDatabase: true }), { name: "data", emptyDir: {} });
  });

  it("sizes every helper, the sleeve's and the runners' too, by helperResources", () => {
    const controlPlane = { helperResources: { limits: { cpu: "300m" } }, ambassador: { enabled: true } };
    const plan = planOf("dev", { controlPlane });
    const helpers = ["face-control-plane", "face-runner-etl", "face-frontend"].flatMap(
      (workload) => podIn(plan, workload).initContainers,
    );
    assert.deepEqual(
      helpers.map(({ resources }) => resources.limits.cpu),
      Array(16).fill("300m"),
    );
  });

  it("is recreated, fenced against its successor, and given time to drain and sync", () => {
    const { strategy, template } = objectIn(planOf("dev"), "Deployment/face-control-plane").spec;
    assert.deepEqual(strategy, { type: "Recreate" });
    assert.equal(
      template.spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey,
      "kubernetes.io/os",
    );
    assert.ok(template.spec.terminationGracePeriodSeconds > 30 + 30);
  });

  it("pulls a tag always and a digest once, unless told otherwise, with the stack's registry Secrets", () => {
    const policyOf = (image, imagePullPolicy?) =>
      controlPlanePod({ image }, { imagePullPolicy }).containers[0].imagePullPolicy;
    assert.deepEqual(
      [policyOf("a:1"), policyOf(pinned("a")), policyOf("a:1", "Never")],
      ["Always", "IfNotPresent", "Never"],
    );
    const { pods } = planOf("dev", { imagePullSecrets: ["registry"], staticRunner: {} });
    assert.deepEqual(
      pods.map(({ pod }) => pod.imagePullSecrets),
      Array(6).fill([{ name: "registry" }]),
    );
  });
});

describe("a runner's pod", () => {
  it("differs from the control plane's as documented", () => {
    const pod = runnerPod({ embeddingUrl: "http://embed", inference: { model: "coder", threads: 4321 } });
    const env = envOf(pod.containers[0]);
    assert.equal(pod.containers[0].command.join(" "), "/app/server serve --port 7102");
    assert.deepEqual(
      [env.SERVICE_ROLE, env.RUNNER_ID, env.EMBEDDING_URL, env.INFERENCE_MODEL],
      ["runner", "face-runner-etl", "http://embed", "coder"],
    );
    assert.doesNotMatch(JSON.stringify(pod), /RAFT_NODE_ID|RAFT_MTLS_ADDR|4321/);
    assert.notEqual(env.MINIO_BUCKET, envOf(controlPlanePod().containers[0]).MINIO_BUCKET);
  });

  for (const [spec, requests, limits] of [
    [{ computeUnits: 3 }, ["750m", "1536Mi"], ["3", "3Gi"]],
    [{ computeUnits: 8, tier: "local" }, ["250m", "512Mi"], ["1", "1Gi"]],
    [{ resources: { requests: { memory: "4Gi" }, limits: { cpu: "100m" } } }, ["100m", "4Gi"], ["100m", "4Gi"]],
  ]) {
    it(`is sized by ${JSON.stringify(spec)}`, () => {
      const { resources } = runnerPod(spec).containers[0];
      assert.deepEqual([Object.values(resources.requests), Object.values(resources.limits)], [requests, limits]);
    });
  }

  it("mounts a token only where the API is called", () => {
    const withToken = planOf("dev", { staticRunner: {} }).pods.filter(
      ({ pod }) => pod.automountServiceAccountToken !== false,
    );
    assert.deepEqual(
      withToken.map(({ object }) => object.metadata.name),
      ["face-operator", "face-control-plane"],
    );
  });
});

describe("merging env", () => {
  const variable = fc.oneof(
    fc.record({ name: fc.constantFrom(..."ABCDE"), value: fc.string() }),
    fc.record({
      name: fc.constantFrom(..."ABCDE"),
      valueFrom: fc.constant({ fieldRef: { fieldPath: "metadata.name" } }),
    }),
  );

  it("keeps exactly the last entry of each name, whole and in order", async () => {
    await fc.assert(
      fc.property(fc.array(fc.array(variable)), (lists) => {
        const appended = lists.flat();
        const lasts = appended.filter(
          ({ name }, index) => appended.findLastIndex((other) => other.name === name) === index,
        );
        assert.deepEqual(mergeEnv(...lists), lasts);
      }),
      SEEDED,
    );
  });

  it("never lets a literal of ours refer to another variable", async () => {
    const text = fc
      .array(fc.constantFrom("$", "(", ")", "KEY", "$(KEY)"), { minLength: 1 })
      .map((parts) => parts.join(""));
    await fc.assert(
      fc.property(text, (value) => {
        const env = literals({ NAME: value });
        assert.deepEqual(referencesIn(env[0]!.value), []);
        assert.equal(literalOf(env, "NAME"), value);
      }),
      SEEDED,
    );
  });
});

describe("naming", () => {
  const label = (max: number) =>
    fc.stringMatching(new RegExp(`^[a-c0-1]([-a-c]{0,${max - 2}}[a-c])?$`), { size: "max" });

  it("gives each workload a valid Service name and a valid bucket of its own", async () => {
    await fc.assert(
      fc.property(label(63), label(51), (namespace, instance) => {
        const name = serviceName.parse(runnerName(instance));
        const parsed = bucket.parse(defaultLitestreamBucket(namespace, name));
        assert.notEqual(parsed, defaultLitestreamBucket(`${namespace}-face`, name.replace("face-", "")));
        assert.notEqual(parsed, defaultLitestreamBucket(namespace, `${name}x`));
      }),
      SEEDED,
    );
  });

  it("never changes the default bucket, which holds the data", () => {
    assert.equal(defaultLitestreamBucket("face-prod", "face-control-plane"), "face-prod-face-control-plane-73738a63");
  });

  it("reads quantities as the API server does", () => {
    assert.deepEqual(["1000m", "0.5Gi", "2k"].map(parseQuantity), ["1", "512Mi", "2000"].map(parseQuantity));
    assert.deepEqual(["1.5", "1G", "one", "1Q"].map(parseQuantity), [1500, 1e12, NaN, NaN]);
  });
});
