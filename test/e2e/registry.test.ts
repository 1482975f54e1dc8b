import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { buildPullSecret, REGISTRY, startRegistry } from "../../sandbox/extras/registry.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { succeeds } from "../support/command.ts";
import { CP } from "./harness/by-hand.ts";
import { sandbox } from "./harness/sandbox.ts";
import { Stack } from "./harness/stack.ts";

const STABLE = `${REGISTRY.host}/backend:stable`;

describe("a backend from a registry that needs a login @long", function () {
  this.bail(true);
  const stack = new Stack("registry");
  let registry: Awaited<ReturnType<typeof startRegistry>>;
  const tagAsStable = (image: string) =>
    sandbox().pushImage(image, `${registry.address}/backend:stable`, REGISTRY.login);
  const pod = () => stack.podOf("face-control-plane");
  const version = async () => (await stack.call("face-control-plane", 7100, "/auth/config")).json().version;
  const change = (spec: object) => stack.patch(CP, { spec });

  before(async () => {
    const { images } = sandbox();
    registry = await startRegistry(sandbox(), stack.directory);
    await tagAsStable(IMAGE_TAGS.backend);
    await stack.create();
    await stack.apply(buildPullSecret("registry"));
    await stack.init({
      runners: undefined,
      imagePullPolicy: undefined,
      imagePullSecrets: ["registry"],
      existingSecrets: ["registry"],
      images: { backend: STABLE, frontend: images.frontend.digest },
      nodeImage: images.node.digest,
      "objectStore.image": images.objectStore.digest,
    });
  });
  after(() => Promise.all([registry?.stop(), stack.remove()]));

  it("is pulled with the Secret, always while it is a tag, and recorded by its digest", async () => {
    const { release } = JSON.parse((await succeeds(stack.facectl("up", "--json"))).stdout);
    assert.equal(release.backend, `${STABLE}@${sandbox().images.backend.digest.split("@")[1]}`);
    assert.deepEqual([(await pod()).spec.containers[0].imagePullPolicy, await version()], ["Always", "1"]);
  });

  it("keeps its pod when the Secret is taken out of the spec", async () => {
    const { uid } = (await pod()).metadata;
    await change({ imagePullSecrets: null });
    assert.match((await stack.reaches(CP, "ImagePullFailed")).message, /401 Unauthorized|authorization failed/);
    await change({ imagePullSecrets: [{ name: "registry" }] });
    await stack.ready(CP);
    assert.equal((await pod()).metadata.uid, uid);
  });

  it("keeps its pod while the registry is down, and then rolls onto the tag as it has moved", async () => {
    const { uid } = (await pod()).metadata;
    await tagAsStable(IMAGE_TAGS.backendNext);
    await registry.stop();
    await change({ podAnnotations: { note: "new" } });
    assert.match((await stack.reaches(CP, "ImagePullFailed")).message, /connection refused/);
    assert.deepEqual([(await pod()).metadata.uid, await version()], [uid, "1"]);

    registry = await startRegistry(sandbox(), stack.directory);
    await stack.ready(CP);
    assert.equal(await version(), "2");
  });

  it("needs no registry to restart once it is pinned by digest", async () => {
    await registry.stop();
    await change({ image: `${STABLE}@${sandbox().images.backend.digest.split("@")[1]}` });
    await stack.ready(CP);
    assert.equal(await version(), "1");
  });
});
