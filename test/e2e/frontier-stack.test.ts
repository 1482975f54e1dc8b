import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { FACECTL } from "../../sandbox/project.ts";
import { MTLS, REDIS } from "../fixtures/frontier.ts";
import { fails, succeeds } from "../support/command.ts";
import { SMALL } from "./harness/namespace.ts";
import { sandbox } from "./harness/sandbox.ts";
import { PACK, Stack } from "./harness/stack.ts";

const WITHOUT_FACE = Object.fromEntries(
  ["namespace", "tenant", "inferenceUrl", "runners", "controlPlane", "existingSecrets", "objectStore"].map((key) => [
    key,
    undefined,
  ]),
);

describe("a stack that holds only Frontier", () => {
  const source = new Stack("frontier-from");
  const target = new Stack("frontier-to", source.directory);
  const facectl = (...args: string[]) => source.run(process.execPath, FACECTL, ...args);

  const init = (stack: Stack, images: object, settings: object = {}) => {
    const pod = {
      resources: { ...SMALL, limits: { memory: "256Mi" } },
      terminationGracePeriodSeconds: 1,
      lifecycle: {},
    };
    const readinessProbe = { tcpSocket: { port: 30011 }, periodSeconds: 1 };
    const frontier = {
      namespace: stack.name,
      spec: { frontier: { pod: { ...pod, readinessProbe, livenessProbe: {} } }, frontlas: { pod } },
      valkey: { image: IMAGE_TAGS.valkey },
    };
    return stack.init({ ...WITHOUT_FACE, images, frontier, ...settings }, { meshCa: false });
  };
  const pods = async (stack: Stack) =>
    (await stack.list("pods")).flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name));

  before(async () => {
    const images = { frontier: IMAGE_TAGS.frontierNext, frontlas: IMAGE_TAGS.frontlas };
    await init(source, images, { "frontier.metrics": true, "frontier.autoscaling": { maxReplicas: 2 } });
  });
  after(() => Promise.all([source, target].map((stack) => stack.remove())));

  it("is Running when pulumi up returns, and shows its password nowhere", async () => {
    const { output } = await succeeds(source.up(...PACK));
    assert.match(await source.kubectl("get", "fc"), /\nfrontier +Running +1 +1 /);
    assert.match(output, RegExp(`edgeboundEndpoint *: "frontier-edgebound-svc.${source.name}:30012"`));
    assert.doesNotMatch(output, /\[(mandatory|advisory)\]|warning: \[[a-z-]+\]/);

    const { password } = (await source.secret("frontier-redis"))!;
    const shown = output + JSON.stringify([await source.state(), await source.list("fc,deployments,pods,events")]);
    assert.ok(password!.length === 40 && !shown.includes(password!) && !shown.includes(btoa(password!)));
    const { spec } = await source.get("deployment/frontier-frontier");
    assert.equal(spec.template.spec.containers[0].livenessProbe, undefined);
  });

  it("changes nothing in a second run, also after a refresh", () =>
    succeeds(source.up("--refresh", "--expect-no-changes")));

  it("shows each workload in facectl status", async () => {
    const { stdout } = await succeeds(facectl("status", source.name));
    for (const workload of ["frontier", "frontlas", "redis", "operator"])
      assert.match(stdout, RegExp(`frontier-${workload} .*Ready`));
  });

  it("is stopped by the pack for a literal password and for Secrets that do not exist", () =>
    source.with(
      {
        "frontier.spec.frontier.edgebound": { tls: MTLS },
        "frontier.spec.frontlas.redis": { ...REDIS, password: "literal" },
      },
      () =>
        fails(
          source.preview(),
          /\[mandatory\] +no-literal-redis-password/,
          /\[mandatory\] +required-secrets-exist/,
          ...["redis-creds", "edge-server-cert", "edge-ca"].map((name) => RegExp(`Secret ${name} .* does not exist`)),
        ),
    ));

  it("has the options, and each finds its pods", async () => {
    for (const [tier, port] of Object.entries({ frontier: 9091, frontlas: 9092 })) {
      const service = `/api/v1/namespaces/${source.name}/services/frontier-${tier}-metrics:${port}`;
      assert.match(await source.kubectl("get", "--raw", `${service}/proxy/metrics`), /^process_resident_memory_bytes/);
      await source.kubectl("wait", "--for=jsonpath={.status.disruptionsAllowed}=1", `pdb/frontier-${tier}`);
    }
    await source.kubectl("wait", "--for=condition=AbleToScale", "hpa/frontier-frontier", "--timeout=60s");
  });

  it("is not Running, nor verified, while its Redis is gone @long", async () => {
    const reaches = (phase: string) =>
      source.kubectl("wait", `--for=jsonpath={.status.phase}=${phase}`, "fc/frontier", "--timeout=120s");
    await source.patch("service/frontier-redis", { spec: { selector: { gone: "yes" } } });
    await source.kubectl("delete", "pod", (await source.podOf("frontier-redis")).metadata.name);
    await reaches("Pending");
    assert.match((await source.get("fc/frontier")).status.message, /cannot reach Redis/);
    await fails(
      source.facectl("up"),
      /: failed\. The pods are ready, but \/readyz fails on frontier-frontlas: HTTP 503/,
    );
    await source.patch("service/frontier-redis", { spec: { selector: { gone: null } } });
    await reaches("Running");
    // The new Redis is empty, so the gateway counts as alive only once Frontlas has been restarted.
    assert.ok((await source.get("fc/frontier")).status.frontlasRestartedAt);
    await succeeds(source.facectl("up"));
  });

  it("promotes its images by digest, and restarts only what the preview says @long", async () => {
    const { images } = sandbox();
    const release = { frontier: images.frontier.digest, frontlas: images.frontlas.digest };
    await init(target, release, { promotion: { from: source.name }, crds: false });
    await succeeds(target.up());
    const before = await pods(target);

    await succeeds(facectl("promote", source.name, target.name));
    assert.ok(target.text.includes(images.frontierNext.digest.split("@")[1]!), target.text);
    const { impact } = JSON.parse((await succeeds(target.facectl("preview", "--format=json"))).stdout);
    assert.deepEqual(
      impact.map(({ workload, effect, causes, downtime }) => [workload, effect, causes, downtime]),
      [["frontier-frontier", "restarts", ["image"], false]],
    );

    assert.match((await succeeds(target.facectl("up"))).output, /: verified\./);
    const after = await pods(target);
    assert.match(before.filter((pod) => !after.includes(pod)).join(), /^frontier-frontier-[^,]+$/);
  });
});
