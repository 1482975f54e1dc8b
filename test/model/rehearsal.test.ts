import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { buildObjectStore } from "../../model/face/object-store.ts";
import { buildCopy, podsIn } from "../../model/face/rehearsal/copy.ts";
import { buildIsolationPolicies } from "../../model/face/rehearsal/isolation.ts";
import { secretUsesOf } from "../../model/face/rehearsal/secrets.ts";
import { copyOf, rehearsalNamespaceOf } from "../../model/face/rehearsal/settings.ts";
import { planStack } from "../../model/stack/stack.ts";
import { envOf } from "../support/plans.ts";
import { configOf, pinned } from "../support/stacks.ts";

const secret = (name: string, from: string, key = "key") => ({
  name,
  valueFrom: { secretKeyRef: { name: from, key } },
});

const PROD = configOf("prod", {
  imagePullSecrets: ["registry"],
  suspended: true,
  backup: { url: "http://vault:9000", bucket: "backups", env: [secret("RCLONE_S3_SSE_CUSTOMER_KEY", "sse")] },
  controlPlane: {
    priorityClassName: "critical",
    managedRunnerEndpoint: "face-runner-etl.face-prod.svc:7102",
    ambassador: { enabled: true },
    env: [
      ...[
        secret("TWILIO_AUTH_TOKEN", "twilio"),
        secret("MINIO_SECRET_KEY", "own-store"),
        secret("CORE_ENVELOPE_KEK", "own-kek"),
      ],
      ...Object.entries({ MINIO_ENDPOINT: "objectd.face-prod:9000", OBJECTSTORE_BUCKET: "records" }).map(
        ([name, value]) => ({ name, value }),
      ),
    ],
  },
  staticRunner: {},
  sso: { issuer: "https://login.example.com", clientId: "face", allowedEmails: ["a@example.com"] },
  pods: {
    volumes: [{ name: "share", nfs: { server: "files", path: "/" } }],
    volumeMounts: [{ name: "share", mountPath: "/share" }],
  },
  checks: [
    {
      name: "login",
      image: pinned("check"),
      env: [
        secret("A", "smoke-user"),
        secret("B", "own-store"),
        secret("C", "face-backup", "secret-key"),
        secret("D", "face-control-plane-admin", "password"),
      ],
    },
  ],
});
const config = copyOf(PROD, { backend: pinned("backend", "1"), frontend: pinned("frontend") });
const copy = buildCopy(config, planStack(config));
const restorers = copy.restorersOf({
  id: "id",
  parts: [{ name: "bucket/face" }, { name: "database/face-runner" }],
} as never);
const workloads = podsIn(copy.stages.flat());
const backends = workloads.filter(({ containers }) => containers[0]!.name === "face-backend");

describe("the copy of a rehearsal", () => {
  it("gets of the stack's secrets only the keys to the data, a login that reads, and what a check needs", () => {
    const original = planStack(PROD).pods.map(({ pod }) => pod);
    const realIn = (pods, trusted: boolean) =>
      [
        ...new Set(pods.flatMap((pod) => secretUsesOf(pod, original, trusted).flatMap(({ from }) => from ?? []))),
      ].sort();
    assert.deepEqual(realIn(workloads, false), ["core-envelope-kek", "license", "own-kek", "registry"]);
    assert.deepEqual(realIn(podsIn([copy.lister, copy.store, ...restorers]), true), [
      "core-envelope-kek",
      "face-backup-reader",
      "own-kek",
      "registry",
      "sse",
    ]);
    assert.deepEqual(realIn(podsIn(copy.checks.map(({ pod }) => pod)), true), ["registry", "smoke-user"]);
  });

  it("has the tenant and the buckets, but its own store and runner, no sign-on, and its writers running", () => {
    const env = envOf(backends[0]!.containers[0]);
    assert.deepEqual(
      [
        env.FACE_TENANT,
        env.OBJECTSTORE_BUCKET,
        env.OBJECTSTORE_ENDPOINT,
        env.MINIO_ENDPOINT,
        env.MANAGED_RUNNER_ENDPOINT,
        env.OIDC_ISSUER,
      ],
      ["acme", "records", "face-objectd:9000", "face-objectd:9000", "face-runner-etl:7102", undefined],
    );
    assert.deepEqual(
      copy.stages.map((stage) => stage.map(({ metadata, spec }) => `${metadata.name} ${spec!["replicas"]}`).sort()),
      [
        ["face-control-plane 1", "face-frontend 1"],
        ["face-runner 1", "face-runner-etl 1"],
      ],
    );
    const { BACKUP_URL, BACKUP_FOLDER } = envOf(podsIn([copy.lister])[0]!.containers[0]);
    assert.deepEqual([BACKUP_URL, BACKUP_FOLDER], ["http://vault.face-prod.svc:9000", "backups/face-prod"]);
  });

  it("starts each backend with the seal, and gives no pod an identity, a priority or a volume of another's", () => {
    assert.deepEqual(
      backends.map(({ initContainers }) => initContainers![0]!.name),
      ["seal", "seal", "seal"],
    );
    const programs = copy.programs.map(({ metadata }) => metadata.name);
    for (const pod of [...workloads, ...podsIn([copy.store, copy.lister, ...restorers, copy.checks[0]!.pod])]) {
      assert.deepEqual(
        [pod.serviceAccountName, pod.automountServiceAccountToken, pod.priorityClassName],
        [undefined, false, undefined],
      );
      for (const { name, ...source } of pod.volumes ?? []) {
        assert.match(Object.keys(source).join(), /^(emptyDir|configMap|persistentVolumeClaim)$/, name);
        assert.ok(!source.configMap || programs.includes(source.configMap.name!), name);
      }
    }
  });

  it("lets only the restore out of its namespace, also to the DNS", () => {
    const leaving = buildIsolationPolicies(config).flatMap(({ metadata, spec }) =>
      (spec!["egress"] ?? []).flatMap(({ to, ports }) =>
        to?.every((peer) => Object.keys(peer).join() === "podSelector") ? [] : `${metadata.name} ${ports[0].port}`,
      ),
    );
    assert.deepEqual(leaving, ["face-backup 53", "face-backup 9000"]);
  });

  it("lets the restore reach any DNS server only if the stack has no network policies that name one", () => {
    const dnsOf = (networkPolicies?: object) =>
      buildIsolationPolicies({ ...config, networkPolicies }).find(({ metadata }) => metadata.name === "face-backup")!
        .spec!["egress"][0];
    assert.deepEqual([dnsOf().to, dnsOf().ports.at(-1).port, dnsOf({}).to.length], [undefined, 5353, 1]);
  });

  it("has a store that can hold a large backup twice, and a namespace whatever the length of the stack's", () => {
    const { objectStore } = copyOf(PROD, PROD.images, 50 * 2 ** 30);
    const [pod] = podsIn(buildObjectStore({ ...objectStore, namespace: "copy" }));
    assert.ok(Number(/-volume\.max=(\d+)/.exec(pod!.containers[0]!.command!.join())![1]) * 64 > 100 * 1024);
    const names = ["a", "b"].map((end) => rehearsalNamespaceOf("x".repeat(62) + end));
    assert.deepEqual([names[0]!.length, names[0] === names[1]], [63, false]);
  });
});

describe("the copy of a rehearsal, under workload identity", () => {
  it("gives the reader's role to the pods that restore, and to no other", () => {
    const [roleArn, readerRoleArn] = ["writer", "reader"].map((name) => `arn:aws:iam::111122223333:role/${name}`);
    const backup = { url: "https://s3.example.com", bucket: "backups", workloadIdentity: { roleArn, readerRoleArn } };
    const stack = configOf("prod", { backup });
    const config = copyOf(stack as never, stack.images);
    const copy = buildCopy(config, planStack(config));
    const restorers = copy.restorersOf({ id: "x", parts: [{ name: "bucket/core" }] } as never);
    const accountsOf = (objects) => [...new Set(podsIn(objects).map((pod) => pod.serviceAccountName))];
    assert.deepEqual(accountsOf([copy.lister, ...restorers]), [copy.reader!.metadata.name]);
    assert.deepEqual(accountsOf([copy.store, ...copy.stages.flat()]), [undefined]);
    assert.deepEqual(Object.values(copy.reader!.metadata.annotations!), [readerRoleArn]);
    assert.doesNotMatch(JSON.stringify(copy), /role\/writer|BACKUP_SECRET_KEY/);
  });
});
