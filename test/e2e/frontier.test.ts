import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes, randomInt } from "node:crypto";
import { connect } from "node:net";
import { connect as connectTls, type ConnectionOptions } from "node:tls";
import { createCa, issueLeaf, type Identity } from "../../lib/pki/certificates.ts";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { FRONTIER_CLUSTER } from "../../model/frontier/kind.ts";
import { buildFrontierOperator } from "../../model/frontier/operator.ts";
import { buildValkey } from "../../model/frontier/valkey.ts";
import { buildCrd } from "../../model/kube/crd.ts";
import { buildNamespace } from "../../model/kube/objects.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { EXAMPLES, frontierCluster, MTLS, REDIS, ZERO_VALUES } from "../fixtures/frontier.ts";
import { fails, succeeds } from "../support/command.ts";
import { sumOf } from "./harness/by-hand.ts";
import { Namespace } from "./harness/namespace.ts";
import { sandbox } from "./harness/sandbox.ts";

const WAIT_MS = 120_000;
const EDGE_HOST = "edge.test";
const OWNED_KINDS = "deployments,services,secrets,configmaps";

describe("Frontier's controller, with kubectl alone", () => {
  const space = new Namespace("frontier");
  const common = { namespace: space.name, imagePullPolicy: "IfNotPresent" } as const;
  const password = randomBytes(16).toString("hex");
  /** Kubernetes hands out the lowest node ports last, so no other test holds this one. */
  const nodePort = randomInt(30020, 30080);
  let ca: Identity;
  let firstPodLog: ReturnType<typeof space.tryKubectl>;

  const patch = (spec: object) => space.patch("fc/prod", { spec });
  const edge = (edgebound: object) => patch({ frontier: { edgebound } });

  /** Waits until the current generation has this phase and message, and gives its status. */
  const reaches = (phase: string, message = /./, name = "prod") =>
    until(
      `fc/${name} to be ${phase}`,
      async () => {
        const { metadata, status } = await space.get(`fc/${name}`);
        const isCurrent = status?.observedGeneration === metadata.generation;
        if (isCurrent && status.phase === phase && message.test(status.message)) return status;
        throw new Error(`it has ${JSON.stringify(status)}`);
      },
      WAIT_MS,
    );
  const conditionsOf = ({ conditions }) => conditions.map(({ type, status, reason }) => `${type} ${status} ${reason}`);
  const events = (reason: string, name = "prod") =>
    space.list("events", `--field-selector=reason=${reason},involvedObject.name=${name}`);
  const podsOf = async (tier: string) =>
    (await space.list("pods", `--selector=app=prod-${tier}`))
      .flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name))
      .sort();
  const rollsAfter = async (tier: string, change: () => Promise<unknown>) => {
    const old = await podsOf(tier);
    await change();
    await until(`new ${tier} pods`, async () => (await podsOf(tier)).every((pod) => !old.includes(pod)), WAIT_MS);
    await reaches("Running");
  };
  const owned = async (name = "prod") =>
    (await space.list(OWNED_KINDS))
      .filter(({ metadata }) => metadata.ownerReferences?.[0].name === name)
      .map(({ kind, metadata }) => `${kind}/${metadata.name.replace(/-[0-9a-f]{10}$/, "")}`);

  /** Sends a line to a pod, and gives the answer; empty if it hangs up instead. */
  async function ask(podName: string, port: number, line: string, tls?: ConnectionOptions) {
    const { status } = await space.get(`pod/${podName}`);
    const relay = { host: "127.0.0.1", port: Number(new URL(await sandbox().exposeAddress(status.podIP, port)).port) };
    const socket = tls ? connectTls({ ...relay, servername: EDGE_HOST, ...tls }) : connect(relay);
    socket.write(line);
    return new Promise<string>((resolve) => {
      socket.on("data", (data) => resolve(data.toString())).on("close", () => resolve(""));
      socket.on("error", () => socket.destroy());
    }).finally(() => socket.destroy());
  }
  const redis = async (...commands: string[]) =>
    ask((await space.podOf("redis")).metadata.name, 6379, [`AUTH ${password}`, ...commands, ""].join("\r\n"));
  const greets = async (port: number, tls?: ConnectionOptions) =>
    /^frontier-.* hello/.test(await ask((await podsOf("frontier"))[0], port, "hello, this is an edge\n", tls));

  const leafOf = (issuer: Identity) => issueLeaf(issuer, { commonName: "leaf", hosts: [EDGE_HOST], days: 1 });
  const putCertificate = ({ cert, key }: Identity) =>
    space.putSecret("edge-server-cert", { "tls.crt": cert, "tls.key": key });

  before(async () => {
    ca = await createCa({ commonName: "edge", days: 1 });
    await space.apply(buildCrd(FRONTIER_CLUSTER), buildNamespace(space.name, "restricted"));
    await space.kubectl("wait", "--for=condition=Established", "crd/frontierclusters.frontier.singchia.io");
    await space.apply(...buildFrontierOperator({ ...common, image: IMAGE_TAGS.node }, bundleOwnProgram));
    for (const name of ["redis", "redis-creds"]) await space.putSecret(name, { password });
  });
  after(async () => {
    firstPodLog?.child.kill();
    await space.remove();
  });

  const dryRun = (...items: object[]) =>
    space.tryKubectl(
      ["apply", "--dry-run=server", "--output=json", "--filename=-"],
      JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    );

  it("stores each of upstream's examples unchanged", async () => {
    const given = Object.entries({ ...EXAMPLES, zero: ZERO_VALUES }).map(([name, spec]) => frontierCluster(name, spec));
    const { items } = JSON.parse((await succeeds(dryRun(...given))).stdout);
    assert.deepEqual(
      items.map(({ spec }) => spec),
      given.map(({ spec }) => spec),
    );
  });

  it("refuses a bad redisType, negative replicas and mTLS without a CA", () =>
    fails(
      dryRun(
        frontierCluster("a", { frontlas: { redis: { ...REDIS, redisType: "single" } } }),
        frontierCluster("b", { frontier: { replicas: -1 }, frontlas: { replicas: -1 } }),
        frontierCluster("c", { frontier: { edgebound: { tls: { ...MTLS, caCertificateSecretRef: undefined } } } }),
        frontierCluster("d", { frontier: { edgebound: { tls: { ...MTLS, caCertificateSecretRef: { name: "" } } } } }),
      ),
      /"a" is invalid: [^]*redisType: Unsupported value: "single": supported values: "standalone"/,
      /spec\.frontier\.replicas: Invalid value: -1/,
      /spec\.frontlas\.replicas: Invalid value: -1/,
      /"c" is invalid: .*mtls needs caCertificateSecretRef\.name/,
      /"d" is invalid: .*mtls needs caCertificateSecretRef\.name/,
    ));

  it("builds no Frontier while Frontlas exits for want of Redis", async () => {
    await space.apply(
      frontierCluster("prod", {
        frontier: { replicas: 2, image: IMAGE_TAGS.frontier },
        frontlas: { replicas: 1, image: IMAGE_TAGS.frontlas, redis: { ...REDIS, addrs: [`redis.${space.name}:6379`] } },
      }),
    );
    const status = await reaches("Pending", /prod-frontlas is not ready\. Container frontlas keeps exiting/);
    assert.deepEqual(conditionsOf(status), [
      "Available False ComponentsNotReady",
      "Progressing True ReconcileInProgress",
      "Degraded False ReconcileInProgress",
    ]);
    assert.equal(await space.get("deployment/prod-frontier"), undefined);
  });

  it("prints Running 2 1 for the quick start, with an id for each pod of the one node", async () => {
    const valkey = { ...common, name: "redis", image: IMAGE_TAGS.valkey, persistence: false, size: "1Gi" };
    await space.apply(...buildValkey(valkey));
    assert.deepEqual(conditionsOf(await reaches("Running", /^Good to go!$/)), [
      "Available True AllComponentsReady",
      "Progressing False ReconcileSucceeded",
      "Degraded False AllComponentsReady",
    ]);
    assert.match(
      await space.kubectl("get", "fc"),
      /^NAME +PHASE +FRONTIER +FRONTLAS +AGE\nprod +Running +2 +1 +\w+\n$/,
    );
    assert.match(await space.kubectl("get", "frontier", "--output=wide"), /MESSAGE\n.*Good to go!/);

    const pods = await podsOf("frontier");
    const valkeyPod = (await space.podOf("redis")).metadata.name;
    const keys = pods.map((pod) => `frontlas:alive:frontiers:frontier-${pod}`).join(" ");
    assert.match(await ask(valkeyPod, 6379, `EXISTS ${keys}\r\n`), /^-NOAUTH/);
    assert.equal(await redis(`EXISTS ${keys}`), "+OK\r\n:2\r\n");
    assert.ok(await greets(30012));
    firstPodLog = space.tryKubectl(["logs", "--follow", pods[0]]);
  });

  it("is Degraded while a TLS Secret is missing, and leaves its pods alone", async () => {
    const pods = await podsOf("frontier");
    const readinessProbe = { tcpSocket: { port: 30011 }, periodSeconds: 1 };
    const pod = {
      terminationGracePeriodSeconds: 1,
      lifecycle: {},
      labels: { app: "other" },
      resources: { requests: { cpu: 0.01 } },
    };
    const edgebound = { port: 443, serviceType: "LoadBalancer", tls: MTLS };
    await patch({ frontier: { replicas: null, edgebound, pod: { ...pod, readinessProbe } } });

    const status = await reaches("Failed", /Secret edge-server-cert \(keys tls\.crt, tls\.key\) does not exist/);
    assert.deepEqual(conditionsOf(status), [
      "Available False ReconcileFailed",
      "Progressing False ReconcileFailed",
      "Degraded True ReconcileFailed",
    ]);
    assert.deepEqual([status.frontierReadyReplicas, status.frontlasReadyReplicas], [2, 1]);
    const event = await until("the event", async () => (await events("TLSEnsureFailed"))[0]);
    assert.deepEqual(
      [event.type, event.source.component, event.message],
      ["Warning", "frontier-operator", status.message],
    );

    await putCertificate(await leafOf(ca));
    await reaches("Failed", /Secret edge-ca \(key ca\.crt\) does not exist/);
    assert.deepEqual(await podsOf("frontier"), pods);
  });

  it("recovers, and then admits only a client whose certificate the CA has signed", async () => {
    await space.putSecret("edge-ca", { "ca.crt": ca.cert, "ca.key": ca.key });
    assert.equal((await reaches("Running")).frontierReadyReplicas, 1);
    const stranger = await leafOf(await createCa({ commonName: "other", days: 1 }));
    assert.deepEqual(
      {
        signed: await greets(443, { ca: ca.cert, ...(await leafOf(ca)) }),
        stranger: await greets(443, { ca: ca.cert, ...stranger }),
        anonymous: await greets(443, { ca: ca.cert }),
        plaintext: await greets(443),
      },
      { signed: true, stranger: false, anonymous: false, plaintext: false },
    );
    assert.deepEqual(await space.secret("prod-edgebound-ca-certificate"), { "ca.crt": ca.cert });
  });

  it("keeps the copy when the source is unusable, and rolls the pods when it is renewed", async () => {
    const pods = await podsOf("frontier");
    const copy = await space.secret("prod-edgebound-certkey-certificate");
    const client = await leafOf(ca);
    ca = await createCa({ commonName: "next", days: 1 });
    const renewed = await leafOf(ca);
    await putCertificate({ cert: renewed.cert, key: client.key });
    await reaches("Failed", /In Secret edge-server-cert, tls\.key is not the key of tls\.crt/);
    assert.deepEqual(
      [await podsOf("frontier"), await space.secret("prod-edgebound-certkey-certificate")],
      [pods, copy],
    );

    await rollsAfter("frontier", () => putCertificate(renewed));
    assert.ok(await greets(443, { ca: ca.cert, ...client }));
  });

  it("serves TLS to any client once mtls is off, and removes the CA's copy and the old config", async () => {
    await rollsAfter("frontier", () => edge({ tls: { mtls: false } }));
    assert.deepEqual([await greets(443, { ca: ca.cert }), await greets(443)], [true, false]);
    await until("only one copy and one config", async () => (await owned()).length === 7, WAIT_MS);
    assert.deepEqual(await owned(), [
      "Deployment/prod-frontier",
      "Deployment/prod-frontlas",
      "Service/prod-edgebound-svc",
      "Service/prod-frontlas-svc",
      "Service/prod-servicebound-svc",
      "Secret/prod-edgebound-certkey-certificate",
      "ConfigMap/prod-frontier-config",
    ]);
  });

  it("restores what is edited or deleted, unless it is paused", async () => {
    await space.kubectl("annotate", "fc/prod", "runink.org/paused=true");
    await space.kubectl("wait", "--for=condition=Paused", "fc/prod");
    const before = await owned();
    await space.kubectl("delete", "secret/prod-edgebound-certkey-certificate", "service/prod-servicebound-svc");
    await space.patch("service/prod-frontlas-svc", { spec: { sessionAffinity: "ClientIP" } });
    assert.equal((await owned()).length, before.length - 2);

    await space.kubectl("annotate", "fc/prod", "runink.org/paused-");
    await space.kubectl("wait", "--for=jsonpath={.spec.sessionAffinity}=None", "service/prod-frontlas-svc");
    await until("the objects", async () => (await owned()).join() === before.join());
  });

  it("leaves the count to an autoscaler, also through a rollout, and takes it back", async () => {
    const counts = (wanted: number) =>
      until(`${wanted} pods`, async () => (await reaches("Running")).frontierReadyReplicas === wanted, WAIT_MS);
    await space.kubectl("autoscale", "deployment/prod-frontier", "--min=2", "--max=3");
    await counts(2);
    await rollsAfter("frontier", () => patch({ frontier: { image: IMAGE_TAGS.frontierNext } }));
    assert.equal((await reaches("Running")).frontierReadyReplicas, 2);
    await space.kubectl("delete", "hpa/prod-frontier");
    await counts(1);
  });

  it("has removed the records of all the pods that have gone, and of no other", async () => {
    const others = ["node-1", "prod-frontier-two-frontier-5d4b9c7f6-x2x2x", "prod-frontier-5d4b9c7f6-alive"];
    await redis(...others.map((id) => `HSET frontlas:frontiers:frontier-${id} edge_count 1`));
    await redis(`SET frontlas:alive:frontiers:frontier-${others[2]} 1`);
    await rollsAfter("frontier", () => space.kubectl("delete", "pod", "--selector=app=prod-frontier", "--wait=false"));
    const expected = [...others, ...(await podsOf("frontier"))].sort();
    const recorded = async () => (await redis("KEYS frontlas:frontiers:*")).match(/(?<=:frontier-).*/g)!.sort();
    await until("the old records to go", async () => (assert.deepEqual(await recorded(), expected), true), 30_000);
  });

  it("restarts Frontlas for a gateway whose alive key has lapsed, which no heartbeat sets again @long", async () => {
    const [gateway] = await podsOf("frontier");
    await rollsAfter("frontlas", () => redis(`DEL frontlas:alive:frontiers:frontier-${gateway}`));
    await until("the key", async () =>
      (await redis(`EXISTS frontlas:alive:frontiers:frontier-${gateway}`)).includes(":1"),
    );
    assert.deepEqual([await podsOf("frontier"), (await events("GatewayLapsed")).length], [[gateway], 1]);
  });

  it("counts only the newest pods, and holds Frontier back while Frontlas is not ready", async () => {
    const pods = await podsOf("frontier");
    await patch({ frontlas: { image: "face.test/absent:1" }, frontier: { image: IMAGE_TAGS.frontier } });
    const status = await reaches(
      "Pending",
      /prod-frontlas is not ready\. The image face\.test\/absent:1 cannot be pulled/,
    );
    assert.deepEqual([status.frontierReadyReplicas, status.frontlasReadyReplicas], [1, 0]);
    assert.deepEqual(await podsOf("frontier"), pods);
    await rollsAfter("frontier", () => patch({ frontlas: { image: IMAGE_TAGS.frontlas } }));
  });

  it("leaves Frontlas alone without its password, and restarts it with a new one", async () => {
    const pods = await podsOf("frontlas");
    await space.kubectl("delete", "secret/redis-creds");
    await reaches("Failed", /Secret redis-creds \(key password\) does not exist/);
    assert.deepEqual(await podsOf("frontlas"), pods);
    await rollsAfter("frontlas", () => space.putSecret("redis-creds", { password }));

    await redis(`ACL SETUSER default >${password}-next`);
    await rollsAfter("frontlas", () => space.putSecret("redis-creds", { password: `${password}-next` }));
  });

  it("writes nothing when nothing differs", async () => {
    const operator = (await space.podOf("frontier-operator")).metadata.name;
    const read = async () => {
      const metrics = await space.kubectl(
        "get",
        "--raw",
        `/api/v1/namespaces/${space.name}/pods/${operator}:8080/proxy/metrics`,
      );
      return {
        passes: sumOf(metrics, /^controller_runtime_reconcile_total/),
        writes: sumOf(metrics, /^rest_client_requests_total\{.*method="(?!GET)/),
      };
    };
    const before = await read();
    await space.kubectl("annotate", "secret/edge-server-cert", "note=unused");
    await until("a reconcile", async () => (await read()).passes > before.passes);
    assert.equal((await read()).writes, before.writes);
  });

  it("lets a pod drain and close within its grace period", async () => {
    assert.match((await firstPodLog).stdout, /draining for 40 s\nclosed\n/);
  });

  it("removes renamed Services and all of TLS, once no pod needs them", async () => {
    const renamed = { servicebound: { service: "inside" }, edgebound: { serviceName: "outside", tls: null } };
    await patch({
      frontier: renamed,
      frontlas: { pod: { nodeSelector: { disk: "none" } }, controlplane: { service: "atlas" } },
    });
    await reaches("Pending", /prod-frontlas is not ready\. No node can take the pod/);
    const deployments = ["Deployment/prod-frontier", "Deployment/prod-frontlas"];
    const services = ["Service/atlas", "Service/inside", "Service/outside"];
    const inUse = [
      "Service/prod-frontlas-svc",
      "Secret/prod-edgebound-certkey-certificate",
      "ConfigMap/prod-frontier-config",
    ];
    assert.deepEqual(await owned(), [...deployments, ...services, ...inUse]);

    await rollsAfter("frontier", () => patch({ frontlas: { pod: null } }));
    await until("no leftovers", async () => (await owned()).join() === [...deployments, ...services].join(), WAIT_MS);
    assert.ok(await greets(443));
  });

  it("has announced Available once", async () => {
    assert.deepEqual(
      (await events("Available")).map(({ type, message }) => `${type}: ${message}`),
      ["Normal: Ready pods: frontier 2/2, frontlas 1/1."],
    );
  });

  it("takes all that it owns along when it is deleted, and nothing else", async () => {
    await edge({ tls: MTLS });
    await until("the copies", async () => (await owned()).length === 8);
    await space.kubectl("delete", "fc/prod");
    const isEmpty = async () =>
      [...(await owned()), ...(await podsOf("frontier")), ...(await podsOf("frontlas"))].length === 0;
    await until("its objects to go", isEmpty, WAIT_MS);
    assert.deepEqual(
      (await space.list("secrets")).map(({ metadata }) => metadata.name),
      ["edge-ca", "edge-server-cert", "redis", "redis-creds"],
    );
  });

  describe("with Services of any port and type", () => {
    const apply = (name: string, frontier: object, frontlas: object = {}) =>
      space.apply(
        frontierCluster(name, { frontier: { replicas: 0, ...frontier }, frontlas: { replicas: 0, ...frontlas } }),
      );
    const nodePortOf = async (service: string) => (await space.get(`service/${service}`)).spec.ports[0].nodePort;

    it("gives the port itself to the first that asks, and another, for good, to the second", async () => {
      for (const name of ["first", "second"]) {
        await apply(name, { edgebound: { port: nodePort } });
        await reaches("Running", /./, name);
      }
      const other = await nodePortOf("second-edgebound-svc");
      assert.equal(await nodePortOf("first-edgebound-svc"), nodePort);
      assert.match(
        (await events("NodePortUnavailable", "second"))[0].message,
        RegExp(`${nodePort}, so it has ${other}`),
      );

      await apply("first", { edgebound: { port: nodePort, serviceName: "renamed" } });
      await reaches("Running", /./, "first");
      assert.deepEqual(
        [await nodePortOf("renamed"), await space.get("service/first-edgebound-svc")],
        [nodePort, undefined],
      );

      await space.kubectl("delete", "fc/first", "--cascade=foreground");
      await apply("second", { edgebound: { port: nodePort }, image: "face.test/other:1" });
      await reaches("Running", /./, "second");
      assert.equal(await nodePortOf("second-edgebound-svc"), other);
    });

    for (const serviceType of ["NodePort", "ClusterIP", "LoadBalancer"]) {
      it(`changes to ${serviceType} with ports outside the nodes' range`, async () => {
        const frontier = { edgebound: { port: 8443, serviceType }, servicebound: { port: 80, serviceType } };
        await apply("second", frontier, { controlplane: { serviceType } });
        await reaches("Running", /./, "second");
        const services = await space.list("services", "--selector=app in (second-frontier,second-frontlas)");
        assert.deepEqual(
          services.map(({ spec }) => `${spec.type} ${spec.ports.map(({ port }) => port)}`),
          ["8443", "40011,40012", "80"].map((ports) => `${serviceType} ${ports}`),
        );
      });
    }

    it("gives the edge Service annotations and source ranges, and takes them back", async () => {
      const given = { annotations: { "example.com/internal": "true" }, loadBalancerSourceRanges: ["203.0.113.0/24"] };
      const seen = async (edgebound: object) => {
        await apply("second", { edgebound: { serviceType: "LoadBalancer", ...edgebound } });
        await reaches("Running", /./, "second");
        const { metadata, spec } = await space.get("service/second-edgebound-svc");
        return [metadata.annotations["example.com/internal"], spec.loadBalancerSourceRanges];
      };
      assert.deepEqual(await seen(given), ["true", ["203.0.113.0/24"]]);
      assert.deepEqual(await seen({}), [undefined, undefined]);
    });

    const faults = [
      [
        "ServiceEnsureFailed",
        { edgebound: { loadBalancerSourceRanges: ["10.0.0.0/8"] } },
        /limits nothing on a NodePort/,
      ],
      ["ServiceEnsureFailed", { servicebound: { service: "redis" } }, /Service\/redis exists and was not made by this/],
      ["ServiceEnsureFailed", { edgebound: { port: 30011 } }, /edgebound\.port is 30011, on which frontier already/],
      ["DeploymentEnsureFailed", { pod: { tolerations: [{ operator: "Often" }] } }, /tolerations\[0\]\.operator/],
      ["DeploymentEnsureFailed", { pod: { livenessProbe: { perodSeconds: 1 } } }, /perodSeconds/],
    ] as const;
    for (const [reason, frontier, expected] of faults) {
      it(`gives ${reason} for ${JSON.stringify(frontier)}`, async () => {
        await apply("second", frontier);
        const { message } = await reaches("Failed", expected, "second");
        await until("the event", async () =>
          (await events(reason, "second")).some((event) => event.message === message),
        );
      });
    }
  });

  describe("after all that", () => {
    it("has logged no secret and no error", async () => {
      const log = await space.kubectl("logs", "deployment/frontier-operator");
      assert.doesNotMatch(log, RegExp(`${password}|${btoa(password).slice(0, 40)}|BEGIN |LS0tLS1|"level":"error"`));
    });
  });
});
