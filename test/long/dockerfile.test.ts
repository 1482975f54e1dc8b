import { after, describe, it } from "mocha";
import assert from "node:assert/strict";
import { mkdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { buildPullSecret, REGISTRY, startRegistry } from "../../sandbox/extras/registry.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { ensureNode24 } from "../../sandbox/tools/cache.mjs";
import { ensureClusterTools, ensureDebianPackages } from "../../sandbox/tools/cluster-tools.ts";
import { command, succeeds } from "../support/command.ts";
import { sandbox } from "../e2e/harness/sandbox.ts";
import { Stack } from "../e2e/harness/stack.ts";

describe("the Dockerfile", () => {
  const stack = new Stack("dockerfile");
  const store = [`--root=${stack.directory}/layers`, `--runroot=${stack.directory}/run`, "--storage-driver=vfs"];
  const buildah = async (...args: string[]) => (await succeeds(command("buildah", [...store, ...args]))).stdout.trim();
  let registry: Awaited<ReturnType<typeof startRegistry>>;
  after(() => Promise.all([registry?.stop(), stack.remove()]));

  /** In the place of Node's own image: conda-forge's Node and npm, busybox, and the host's C library. */
  async function buildBase() {
    const prefix = realpathSync(dirname(await ensureNode24()));
    const { busybox } = await ensureClusterTools();
    const container = await buildah("from", "scratch");
    const root = await buildah("mount", container);
    const fill = `mkdir -p usr/bin bin tmp && cp -a "$0" usr/local && cp "$1" bin/busybox
      for applet in sh env; do ln -s /bin/busybox bin/$applet; done; ln -s /bin/busybox usr/bin/env
      cp --parents --dereference $(ldd "$0/bin/node" | grep -o ' /lib[^ ]*\\|\\s/lib64[^ ]*') .`;
    await succeeds(command("sh", ["-ec", fill, prefix, busybox], { cwd: root }));
    await buildah(
      "config",
      "--env=PATH=/usr/local/bin:/bin",
      "--env=npm_config_cache=/cache",
      "--env=npm_config_offline=true",
      container,
    );
    await buildah("commit", "--rm", container, "localhost/node-base");
  }

  it("builds an operator that runs FACE", async () => {
    await ensureDebianPackages({ buildah: "buildah" });
    await buildBase();
    // The build has no network. It installs from the cache that installing this checkout has filled.
    const config = async (key: string) => (await succeeds(command("npm", ["config", "get", key]))).stdout.trim();
    const npmrc = join(stack.directory, "npm");
    mkdirSync(npmrc);
    await succeeds(
      command("npm", ["config", "set", "registry", await config("registry"), `--userconfig=${npmrc}/.npmrc`]),
    );
    await buildah(
      ...["build", "--isolation=chroot", "--build-arg=NODE_IMAGE=localhost/node-base", "--tag=operator"],
      ...[`--volume=${await config("cache")}:/cache`, `--volume=${npmrc}:/root`, CHECKOUT],
    );
    registry = await startRegistry(sandbox(), stack.directory);
    await buildah(
      "push",
      "--tls-verify=false",
      `--creds=${REGISTRY.login}`,
      "operator",
      `${registry.address}/operator:1`,
    );

    await stack.create();
    await stack.apply(buildPullSecret("registry"));
    const image = `${REGISTRY.host}/operator:1`;
    await stack.init({ "operator.image": image, imagePullSecrets: ["registry"], existingSecrets: ["registry"] });
    assert.match((await succeeds(stack.facectl("up"))).output, /: verified\./);
    const { containers, volumes } = (await stack.podOf("face-operator")).spec;
    assert.deepEqual([containers[0].image, volumes.filter(({ configMap }) => configMap)], [image, []]);
    assert.equal((await stack.fetch()).tenant, "acme");
  });
});
