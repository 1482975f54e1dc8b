import { describe, it } from "mocha";
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parse as parseYaml } from "yaml";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { frontier as system } from "../../model/frontier/system.ts";
import { idOf } from "../../model/kube/manifest.ts";
import { impactOf } from "../../model/plan/impact.ts";
import { buildPlan } from "../../model/plan/plan.ts";
import { planStack } from "../../model/stack/stack.ts";
import { formatProblem } from "../../model/values/problem.ts";
import { EXAMPLES, frontierCluster, MTLS, REDIS, ZERO_VALUES } from "../fixtures/frontier.ts";
import { envOf, findingsOf, objectIn, podIn, SEEDED } from "../support/plans.ts";
import { parse, pinned } from "../support/stacks.ts";

/** The Plan of a hand-written FrontierCluster named prod. */
const expand = (spec = {}) =>
  buildPlan({
    environment: "dev",
    exceptions: [],
    existingSecrets: [],
    systems: [system],
    declared: [{ object: frontierCluster("prod", spec) }],
  });
const containerIn = (spec, tier = "frontier") => podIn(expand(spec), `prod-${tier}`).containers[0];

const parseStack = (frontier, settings = {}) =>
  parse({ environment: "dev", cluster: { context: "any" }, frontier, ...settings });
function configOf(frontier, settings = {}) {
  const parsed = parseStack(frontier, settings);
  assert.ok(parsed.ok, JSON.stringify(parsed));
  return parsed.config as Parameters<typeof system.declare>[0] & typeof parsed.config;
}
const planOf = (frontier, settings = {}) => planStack(configOf(frontier, settings));
const idsIn = (plan) => plan.declared.map(({ object }) => idOf(object).replace(/-[0-9a-f]{10}$/, ""));

describe("what a FrontierCluster builds", () => {
  it("has upstream's Services", () => {
    const service = (name, tier, type, ports) => ({
      apiVersion: "v1",
      kind: "Service",
      metadata: { name, namespace: "default", labels: { app: `prod-${tier}` } },
      spec: { type, selector: { app: `prod-${tier}` }, publishNotReadyAddresses: true, ports },
    });
    const port = (name, number) => ({ name, port: number, targetPort: number });
    assert.deepEqual(
      expand().entries.flatMap(({ object }) => (object.kind === "Service" ? object : [])),
      [
        service("prod-servicebound-svc", "frontier", "ClusterIP", [port("prod-servicebound", 30011)]),
        service("prod-edgebound-svc", "frontier", "NodePort", [{ ...port("prod-edgebound", 30012), nodePort: 30012 }]),
        service("prod-frontlas-svc", "frontlas", "ClusterIP", [
          port("prod-controlplane", 40011),
          port("prod-frontierplane", 40012),
        ]),
      ],
    );
  });

  const tcp = (port, initialDelaySeconds, periodSeconds) => ({
    tcpSocket: { port },
    initialDelaySeconds,
    periodSeconds,
    timeoutSeconds: 3,
    failureThreshold: 3,
  });
  const defaults = {
    frontier: {
      grace: 60,
      preStop: "sleep 10",
      livenessProbe: tcp(30012, 10, 20),
      readinessProbe: tcp(30011, 5, 10),
      env: {
        FRONTIER_DRAIN_SECONDS: "40",
        FRONTIER_EDGEBOUND_PORT: "30012",
        FRONTIER_SERVICEBOUND_PORT: "30011",
        FRONTLAS_ADDR: "prod-frontlas-svc:40012",
        NODE_NAME: "v1:metadata.name",
      },
    },
    frontlas: {
      grace: 30,
      preStop: "sleep 5",
      livenessProbe: tcp(40011, 10, 20),
      readinessProbe: { httpGet: { path: "/cluster/v1/health", port: 40011 }, periodSeconds: 5 },
      env: {
        FRONTLAS_CONTROLPLANE_PORT: "40011",
        FRONTLAS_FRONTIERPLANE_PORT: "40012",
        MASTER_NAME: "",
        REDIS_ADDRS: "redis.frontier:6379",
        REDIS_DB: "0",
        REDIS_PASSWORD: "redis-creds:password",
        REDIS_TYPE: "standalone",
        REDIS_USER: "",
      },
    },
  };
  for (const [tier, { grace, preStop, env, ...probes }] of Object.entries(defaults)) {
    const labels = { app: `prod-${tier}` };

    it(`has upstream's ${tier} pod, once and at 1.2.5`, () => {
      const { metadata, spec } = objectIn(expand(), `Deployment/prod-${tier}`);
      const { containers, ...pod } = spec.template.spec;
      const labelSelector = { matchExpressions: [{ key: "app", operator: "In", values: [labels.app] }] };
      const term = { weight: 100, podAffinityTerm: { topologyKey: "kubernetes.io/hostname", labelSelector } };
      assert.deepEqual(
        [spec.replicas, metadata.labels, spec.selector, spec.template.metadata],
        [1, labels, { matchLabels: labels }, { labels }],
      );
      assert.deepEqual(pod, {
        terminationGracePeriodSeconds: grace,
        automountServiceAccountToken: false,
        affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [term] } },
        securityContext: {
          runAsNonRoot: true,
          runAsUser: 65532,
          runAsGroup: 65532,
          fsGroup: 65532,
          seccompProfile: { type: "RuntimeDefault" },
        },
      });
      assert.deepEqual(
        containers.map((container) => ({ ...container, env: Object.entries(envOf(container)) })),
        [
          {
            name: tier,
            image: `docker.io/singchia/${tier}:1.2.5`,
            imagePullPolicy: "IfNotPresent",
            ...probes,
            env: Object.entries(env),
            securityContext: { runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
            lifecycle: { preStop: { exec: { command: ["/bin/sh", "-c", preStop] } } },
          },
        ],
      );
    });

    it(`lets any of the 17 overrides replace a default of ${tier}, and changes nothing else`, async () => {
      const overrides = {
        resources: { limits: { memory: "1Gi" } },
        nodeSelector: { pool: "edge" },
        tolerations: [{ operator: "Exists" }],
        topologySpreadConstraints: [{ maxSkew: 1 }],
        affinity: { podAffinity: {} },
        priorityClassName: "high",
        serviceAccountName: "own",
        imagePullSecrets: [{ name: "registry" }],
        imagePullPolicy: "Never",
        annotations: { note: "x" },
        labels: { team: "edge", app: "other" },
        podSecurityContext: { runAsUser: 7 },
        containerSecurityContext: { runAsGroup: 8 },
        terminationGracePeriodSeconds: 0,
        livenessProbe: { exec: { command: ["live"] } },
        readinessProbe: { exec: { command: ["ready"] } },
        lifecycle: { postStart: { sleep: { seconds: 1 } } },
      };
      const flatten = (pod) => {
        const { metadata, spec } = objectIn(expand({ [tier]: { pod } }), `Deployment/prod-${tier}`).spec.template;
        const { containers, securityContext: podSecurityContext, ...rest } = spec;
        const { securityContext: containerSecurityContext, ...container } = containers[0];
        return { ...metadata, ...rest, ...container, podSecurityContext, containerSecurityContext, env: undefined };
      };
      assert.equal(Object.keys(overrides).length, 17);
      const subset = fc.subarray(Object.entries(overrides)).map(Object.fromEntries);
      await fc.assert(
        fc.property(subset, (pod) => {
          const merged = pod.labels && { labels: { team: "edge", ...labels } };
          const expected = { ...flatten({}), ...pod, ...merged };
          if (pod.serviceAccountName) delete expected.automountServiceAccountToken;
          assert.deepEqual(flatten(pod), expected);
        }),
        SEEDED,
      );
    });
  }

  it("removes a default for an override of {}", () => {
    const names = ["affinity", "podSecurityContext", "containerSecurityContext", "livenessProbe", "readinessProbe"];
    const pod = Object.fromEntries([...names, "lifecycle"].map((name) => [name, {}]));
    const built = podIn(expand({ frontier: { pod } }), "prod-frontier");
    assert.deepEqual(Object.keys(built), [
      "containers",
      "terminationGracePeriodSeconds",
      "automountServiceAccountToken",
    ]);
    assert.deepEqual(Object.keys(built.containers[0]), ["name", "image", "imagePullPolicy", "env"]);
  });

  it("adds the legacy nodeAffinity only to the default affinity", () => {
    const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [] } };
    const affinityWith = (pod) => podIn(expand({ frontier: { nodeAffinity, pod } }), "prod-frontier").affinity;
    assert.deepEqual(affinityWith({}), { ...podIn(expand(), "prod-frontier").affinity, nodeAffinity });
    assert.deepEqual(affinityWith({ affinity: { podAffinity: {} } }), { podAffinity: {} });
  });

  it("reads a port of 0 and an empty text as unset, but not 0 replicas", () => {
    const built = (spec) =>
      expand(spec)
        .entries.slice(1)
        .map(({ object }) => object);
    assert.deepEqual(built(ZERO_VALUES), built({}));
    assert.equal(objectIn(expand({ frontier: { replicas: 0 } }), "Deployment/prod-frontier").spec.replicas, 0);
  });

  it("drains for the grace period, less the preStop and 10 s", async () => {
    const hooks = fc
      .nat(60)
      .chain((seconds) =>
        fc.constantFrom(
          [undefined, 10],
          [{}, 0],
          [{ preStop: { sleep: { seconds } } }, seconds],
          [{ preStop: { exec: { command: ["sleep", `${seconds}`] } } }, seconds],
          [{ preStop: { exec: { command: ["sh", "-c", `sleep ${seconds}s; true`] } } }, seconds],
          [{ preStop: { httpGet: { port: 80 } } }, 10],
        ),
      );
    await fc.assert(
      fc.property(fc.nat(200), hooks, (terminationGracePeriodSeconds, [lifecycle, preStop]) => {
        const env = envOf(containerIn({ frontier: { pod: { terminationGracePeriodSeconds, lifecycle } } }));
        assert.equal(
          env.FRONTIER_DRAIN_SECONDS,
          `${Math.max(0, terminationGracePeriodSeconds - Number(preStop) - 10)}`,
        );
      }),
      SEEDED,
    );
  });

  it("lets the pod listen on any port, and asks only for a node port that can be one", async () => {
    const ports = fc.oneof(
      fc.integer({ min: 1, max: 65535 }),
      fc.constantFrom(443, 1023, 1024, 29999, 30000, 32767, 32768),
    );
    await fc.assert(
      fc.property(ports, fc.constantFrom("ClusterIP", "NodePort", "LoadBalancer"), (port, serviceType) => {
        const plan = expand({ frontier: { edgebound: { port, serviceType } } });
        const [given] = objectIn(plan, "Service/prod-edgebound-svc").spec.ports;
        const { containers, securityContext } = podIn(plan, "prod-frontier");
        const used = [given.port, given.targetPort, envOf(containers[0]).FRONTIER_EDGEBOUND_PORT];
        assert.deepEqual([...used, containers[0].livenessProbe.tcpSocket.port].map(Number), Array(4).fill(port));
        assert.equal(given.nodePort, serviceType === "NodePort" && port >= 30000 && port < 32768 ? port : undefined);
        assert.equal(securityContext.sysctls?.[0].value, port < 1024 ? `${port}` : undefined);
      }),
      SEEDED,
    );
  });

  it("passes on a sentinel's settings, and a literal password as it is written", () => {
    const redis = { addrs: ["a:1", "b:2"], redisType: "sentinel", masterName: "m", user: "u", db: 3, password: "$(x)" };
    const env = envOf(containerIn({ frontlas: { redis } }, "frontlas"));
    assert.deepEqual(
      [env.REDIS_ADDRS, env.REDIS_TYPE, env.MASTER_NAME, env.REDIS_USER, env.REDIS_DB, env.REDIS_PASSWORD],
      ["a:1,b:2", "sentinel", "m", "u", "3", "$$(x)"],
    );
    const both = containerIn({ frontlas: { redis: { ...REDIS, password: "x" } } }, "frontlas");
    assert.equal(envOf(both).REDIS_PASSWORD, "redis-creds:password");
  });

  it("mounts the copies where upstream does, and points the config file at them", () => {
    const plan = expand({ frontier: { edgebound: { tls: MTLS } } });
    const { volumes, containers } = podIn(plan, "prod-frontier");
    assert.deepEqual(volumes.slice(0, 2), [
      { name: "tls-secret", secret: { secretName: "prod-edgebound-certkey-certificate", defaultMode: 416 } },
      { name: "tls-ca", secret: { secretName: "prod-edgebound-ca-certificate", defaultMode: 416 } },
    ]);
    assert.equal(objectIn(plan, "Secret/prod-edgebound-certkey-certificate").type, "kubernetes.io/tls");
    const pair = "/app/conf/edgebound/tls/secret";
    const ca = "/app/conf/edgebound/tls/ca";
    assert.deepEqual(
      containers[0].volumeMounts.map(({ mountPath }) => mountPath),
      [pair, ca, "/usr/conf"],
    );
    const certs = [{ cert: `${pair}/tls.crt`, key: `${pair}/tls.key` }];
    const tls = { enable: true, mtls: true, certs, ca_certs: [`${ca}/ca.crt`] };
    assert.deepEqual(parseYaml(objectIn(plan, `ConfigMap/${volumes[2].configMap.name}`).data["frontier.yaml"]), {
      servicebound: { listen: { network: "tcp", addr: "0.0.0.0:30011" } },
      edgebound: { listen: { network: "tcp", addr: "0.0.0.0:30012", tls }, edgeid_alloc_when_no_idservice_on: true },
    });
  });
});

describe("face:frontier", () => {
  it("needs no setting in dev, and breaks no rule", () => {
    const plan = planOf({});
    assert.deepEqual(idsIn(plan), [
      "CustomResourceDefinition/frontierclusters.frontier.singchia.io",
      "Namespace/frontier",
      ...["Secret", "PersistentVolumeClaim", "Service", "Deployment"].map((kind) => `${kind}/frontier-redis`),
      ...["ServiceAccount", "Role", "RoleBinding", "ConfigMap", "Deployment"].map(
        (kind) => `${kind}/frontier-operator`,
      ),
      "FrontierCluster/frontier",
      "PodDisruptionBudget/frontier-frontier",
      "PodDisruptionBudget/frontier-frontlas",
      "ConfigMap/face-installation",
    ]);
    assert.deepEqual(findingsOf(plan), []);
  });

  for (const [name, example] of Object.entries(EXAMPLES)) {
    it(`takes the ${name} example as its spec, and builds the same pods but for their size`, () => {
      const { spec } = frontierCluster("prod", example);
      const plan = planOf({ name: "prod", spec });
      for (const workload of ["prod-frontier", "prod-frontlas"]) {
        const planned = podIn(plan, workload);
        const byHand = podIn(expand(example), workload);
        byHand.containers[0].resources ??= planned.containers[0].resources;
        assert.deepEqual(planned, byHand);
      }
      assert.ok(!idsIn(plan).some((id) => id.endsWith("-redis")));
    });
  }

  it("reads an override with nothing after its colon as unset, as kubectl does", () => {
    const podWith = (pod) => podIn(planOf({ spec: { frontier: { pod } } }), "frontier-frontier");
    assert.deepEqual(podWith({ livenessProbe: null, podSecurityContext: "" }), podWith({}));
  });

  it("gives every pod the stack's pull settings", () => {
    const spec = { frontier: { pod: { imagePullSecrets: [{ name: "registry" }] } } };
    const { pods } = planOf({ spec }, { imagePullPolicy: "Never", imagePullSecrets: ["registry"] });
    assert.deepEqual(
      pods.map(({ pod }) => [pod.containers[0]!.imagePullPolicy, pod.imagePullSecrets]),
      Array(4).fill(["Never", [{ name: "registry" }]]),
    );
  });

  it("makes no password that someone else supplies", () => {
    const plan = planOf({ existingSecrets: ["frontier-redis"] });
    assert.deepEqual([idsIn(plan).includes("Secret/frontier-redis"), findingsOf(plan)], [false, []]);
  });

  it("lowers the namespace's Pod Security level for a legacy image", () => {
    const levelOf = (frontier) =>
      objectIn(planOf(frontier), "Namespace/frontier").metadata.labels["pod-security.kubernetes.io/enforce"];
    assert.deepEqual([levelOf({}), levelOf({ spec: EXAMPLES["legacy-image"] })], ["restricted", "baseline"]);
  });

  it("has an autoscaler and ServiceMonitors that find their targets", () => {
    const plan = planOf({
      autoscaling: { targetMemoryUtilizationPercentage: 70 },
      serviceMonitor: { labels: { release: "prometheus" } },
    });
    const { scaleTargetRef, minReplicas, maxReplicas, metrics } = objectIn(
      plan,
      "HorizontalPodAutoscaler/frontier-frontier",
    ).spec;
    assert.deepEqual(
      [
        scaleTargetRef.name,
        minReplicas,
        maxReplicas,
        metrics.map(({ resource }) => resource.target.averageUtilization),
      ],
      ["frontier-frontier", 1, 10, [80, 70]],
    );
    for (const [tier, port] of Object.entries({ frontier: 9091, frontlas: 9092 })) {
      const monitor = objectIn(plan, `ServiceMonitor/frontier-${tier}`);
      const { metadata, spec } = objectIn(plan, `Service/frontier-${tier}-metrics`);
      assert.deepEqual(
        [monitor.spec.selector.matchLabels, monitor.metadata.labels.release],
        [metadata.labels, "prometheus"],
      );
      assert.deepEqual([spec.ports[0].name, spec.ports[0].port], [monitor.spec.endpoints[0].port, port]);
    }
  });

  it("deploys no option that is switched off", () => {
    const off = { enabled: false };
    const ids = idsIn(
      planOf({ autoscaling: off, serviceMonitor: off, podDisruptionBudget: off, valkey: { persistence: false } }),
    );
    assert.doesNotMatch(ids.join(), /Autoscaler|Monitor|metrics|Budget|Claim/);
  });

  it("counts an image that is set in the spec as part of the release", () => {
    assert.deepEqual(system.imageOverrides(configOf({ spec: { frontlas: { image: "own:1" } } })), {
      "frontier.spec.frontlas.image": "own:1",
    });
  });

  it("predicts the restarts that a changed Secret causes", () => {
    const plan = planOf({ spec: { frontier: { edgebound: { tls: MTLS } } } });
    const restarts = (secret, keys) =>
      impactOf(plan, plan, new Map([[`frontier/${secret}`, keys]])).map(
        ({ workload, causes }) => `${workload}: ${causes}`,
      );
    assert.deepEqual(restarts("edge-ca", ["ca.crt"]), ["frontier-frontier: Secret edge-ca"]);
    assert.deepEqual(restarts("edge-ca", ["ca.key"]), []);
    assert.deepEqual(restarts("frontier-redis", "all"), ["frontier-frontlas: Secret frontier-redis"]);
  });

  it("predicts a restart only for the tier whose share of the revision changes", () => {
    const planAt = (revision) => {
      const resource = frontierCluster("prod");
      return buildPlan({ ...expand(), declared: [{ object: { ...resource, spec: { ...resource.spec, revision } } }] });
    };
    const restarts = (revision) => impactOf(planAt("a.b"), planAt(revision), new Map()).map(({ workload }) => workload);
    assert.deepEqual([restarts("c.b"), restarts("a.c")], [["prod-frontier"], ["prod-frontlas"]]);
  });

  const mistakes = [
    [{ spec: { frontier: { replicas: -1 } } }, /^face:frontier\.spec\.frontier\.replicas: -1 is too small/],
    [{ spec: { frontlas: { redis: { ...REDIS, redisType: "sentinal" } } } }, /redisType: .* Did you mean sentinel\?/],
    [{ spec: { frontier: { edgebound: { tls: { enabled: true, mtls: true } } } } }, /tls: .* mtls needs caCert/],
    [{ spec: { frontier: { edgebound: { service: "edge" } } } }, /edgebound\.service: there is no such key/],
    [{ name: "n".repeat(47) }, /^face:frontier\.name: .* Use at most 46/],
    [{ autoscaling: { minReplicas: 11 } }, /minReplicas: 11 is above maxReplicas, 10/],
    [{ autoscaling: {}, spec: { frontier: { pod: { resources: {} } } } }, /resources: it requests no cpu/],
  ] as const;
  for (const [frontier, expected] of mistakes) {
    it(`refuses ${JSON.stringify(frontier).slice(0, 90)}`, () => {
      const parsed = parseStack(frontier);
      assert.match(parsed.ok ? "accepted" : parsed.problems.map(formatProblem).join("\n"), expected);
    });
  }

  it("has a controller that fits a ConfigMap and holds nothing of FACE", () => {
    const bundle = bundleOwnProgram("operator/frontier");
    assert.ok(Buffer.byteLength(bundle) < 1024 * 1024 && !bundle.includes("ControlPlane"));
  });
});

describe("the rules, for Frontier", () => {
  const prod = {
    environment: "prod",
    cluster: { context: "any", id: "00000000-0000-0000-0000-000000000000" },
    nodeImage: pinned("node"),
    images: { frontier: pinned("frontier"), frontlas: pinned("frontlas") },
  };
  const existingSecrets = ["redis-creds", "edge-server-cert", "edge-ca"];
  const judged = ({ frontier = {}, frontlas = {}, redis = {} }, secrets = existingSecrets) => {
    const spec = { frontier, frontlas: { ...frontlas, redis: { ...REDIS, ...redis } } };
    return findingsOf(planOf({ spec, existingSecrets: secrets }, prod)).map(
      ({ rule, message }) => `${rule}: ${message}`,
    );
  };
  const tls = (settings) => ({ frontier: { edgebound: { tls: settings } } });

  it("pass a prod stack with mTLS and its own Redis", () => assert.deepEqual(judged(tls(MTLS)), []));

  for (const secret of existingSecrets) {
    it(`miss the Secret ${secret}`, () => {
      const findings = judged(
        tls(MTLS),
        existingSecrets.filter((name) => name !== secret),
      );
      assert.match(
        findings.join("\n"),
        RegExp(`^required-secrets-exist: .*Secret ${secret} .*face:frontier.existingSecrets.$`),
      );
    });
  }

  const breaches = [
    [{ redis: { password: "hunter2" } }, /^no-literal-redis-password: /],
    [{ frontlas: { image: "singchia/frontlas:1.2.5" } }, /^images-pinned: /],
    [{ frontier: { pod: { podSecurityContext: {} } } }, /^hardened-pods: .*frontier has no seccomp/],
    [{ frontier: { edgebound: { serviceType: "Nodeport" } } }, /^frontier-spec-works: .*serviceType is Nodeport/],
    [{ frontier: { edgebound: { port: 70000 } } }, /^frontier-spec-works: .*edgebound\.port is 70000/],
    [{ frontier: { edgebound: { port: 9091 } } }, /^frontier-spec-works: .*9091, on which frontier already listens/],
    [{ frontier: { servicebound: { service: "In_side" } } }, /^frontier-spec-works: .*cannot name a Service/],
    [{ frontlas: { controlplane: { service: "frontier-edgebound-svc" } } }, /^frontier-spec-works: .*second Service/],
    [{ frontlas: { pod: { imagePullPolicy: "always" } } }, /^frontier-spec-works: .*imagePullPolicy is always/],
    [tls({ enabled: true }), /^frontier-spec-works: .*certificateKeySecretRef names no Secret/],
    [{ redis: { addrs: ["redis://:hunter2@redis:6379"] } }, /^frontier-spec-works: .*addrs is not a list of host:port/],
    [{ redis: { addrs: [] } }, /^frontier-spec-works: .*addrs is not a list of host:port/],
    [{ redis: { redisType: "sentinel" } }, /^frontier-spec-works: .*masterName is not set/],
    [{ redis: { passwordSecret: { key: "password" } } }, /^frontier-spec-works: .*passwordSecret names no Secret/],
    [tls({ mtls: true }), /^frontier-no-ignored-fields: .*plaintext/],
    [tls({ ...MTLS, optional: true }), /^frontier-no-ignored-fields: .*tls\.optional/],
    [{ redis: { redisType: "cluster", db: 1 } }, /^frontier-no-ignored-fields: .*redis\.db/],
  ] as const;
  for (const [spec, expected] of breaches) {
    it(`find only ${expected.source}`, () => {
      const [finding = "nothing", ...others] = judged(spec);
      assert.match(finding, expected);
      assert.deepEqual([others, finding.includes("hunter2")], [[], false]);
    });
  }
});
