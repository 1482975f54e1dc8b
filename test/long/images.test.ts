import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { connect, createServer, type Server } from "node:net";
import { delimiter, join } from "node:path";
import { buildPullSecret, REGISTRY, startRegistry } from "../../sandbox/extras/registry.ts";
import { IMAGE_TAGS } from "../../sandbox/images/tags.ts";
import { sandbox } from "../e2e/harness/sandbox.ts";
import { Stack } from "../e2e/harness/stack.ts";
import { fails, succeeds } from "../support/command.ts";
import { imageTools, startLocalRegistry } from "../support/registries.ts";

describe("a signed release, across an air gap", function () {
  this.bail(true);
  const stack = new Stack("gap");
  const file = join(stack.directory, "release.tar");
  let vendor, inside, tools, forwarder: Server;

  async function publish(image: string, name: string, { isSigned = true } = {}) {
    const reference = `${vendor.host}/${name}`;
    await sandbox().pushImage(image, reference, REGISTRY.login);
    if (isSigned) await tools.sign("ours", `${reference}@${await tools.crane("digest", reference)}`);
    return reference;
  }

  before(async () => {
    vendor = await startLocalRegistry(join(stack.directory, "vendor"));
    inside = await startRegistry(sandbox(), stack.directory);
    // The host must reach the second registry under the name that the node has for it.
    forwarder = createServer((client) => {
      const server = connect(Number(inside.address.split(":")[1]), "127.0.0.1");
      for (const [from, to] of [
        [client, server],
        [server, client],
      ])
        from!.on("error", () => to!.destroy()).pipe(to!);
    }).listen(Number(REGISTRY.host.split(":")[1]), "127.0.0.1");
    tools = await imageTools(stack.directory, [vendor.host, REGISTRY.host]);
    stack.env = { ...tools.env, PATH: tools.bin + delimiter + sandbox().env.PATH };
    const key = await tools.makeKey("ours");
    await stack.create();
    await stack.apply(buildPullSecret("registry"));
    await stack.init({
      runners: undefined,
      images: {
        backend: await publish(IMAGE_TAGS.backend, "backend:1"),
        frontend: await publish(IMAGE_TAGS.frontend, "frontend:1"),
      },
      nodeImage: await publish(IMAGE_TAGS.node, "node:24"),
      "objectStore.image": await publish(IMAGE_TAGS.objectStore, "store:4"),
      imagePullSecrets: ["registry"],
      existingSecrets: ["registry"],
      pods: { registryMirror: { [vendor.host]: `${REGISTRY.host}/vendor` } },
      signatures: { [vendor.host]: { key } },
    });
    await publish(IMAGE_TAGS.frontendNext, "frontend:2", { isSigned: false });
  });
  after(async () => {
    forwarder?.close();
    await Promise.all([vendor?.stop(), inside?.stop()]);
    await stack.remove();
  });

  it("is carried in a file, pinned, and deployed from the second registry alone", async () => {
    await succeeds(stack.facectl("images", "mirror", "--to-file", file));
    await stack.with({ "images.frontend": `${vendor.host}/frontend:2` }, () =>
      succeeds(stack.facectl("images", "mirror", "--to-file", `${file}.next`)),
    );
    await vendor.stop();
    await succeeds(stack.facectl("images", "mirror", "--from-file", file));
    await succeeds(stack.facectl("images", "pin"));
    assert.match((await succeeds(stack.facectl("up"))).output, /: verified/);

    await stack.assertImagesListed();
  });

  it("is not followed by an unsigned one, with facectl or without", async () => {
    const { uid } = (await stack.podOf("face-frontend")).metadata;
    stack.set({ "images.frontend": `${vendor.host}/frontend:2` });
    await succeeds(stack.facectl("images", "mirror", "--from-file", `${file}.next`));
    await succeeds(stack.facectl("images", "pin"));
    for (const attempt of [() => stack.facectl("up"), () => stack.up()])
      await fails(attempt(), /\[signed\] \S+frontend:2@\S+ has no signature/);
    assert.equal((await stack.podOf("face-frontend")).metadata.uid, uid);
  });

  it("takes that one once the company has signed it, and rolls back with no registry", async () => {
    const image = `${REGISTRY.host}/vendor/frontend:2`;
    await tools.sign("ours", `${image}@${await tools.crane("digest", image)}`);
    await succeeds(stack.facectl("up"));
    await inside.stop();
    assert.match((await succeeds(stack.facectl("rollback", "--yes"))).output, /: verified/);
    assert.match((await stack.podOf("face-frontend")).spec.containers[0].image, /frontend:1@/);
  });
});
