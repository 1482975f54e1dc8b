import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ensureLayer } from "../../sandbox/images/layer.ts";
import { cached, ensureCondaPackages } from "../../sandbox/tools/cache.mjs";
import { run } from "../../sandbox/tools/programs.mjs";
import { pulumiEnvironment } from "../../sandbox/tools/pulumi.ts";
import { folderWith } from "./fixtures.ts";

describe("the sandbox's tools", () => {
  const original = process.env;
  beforeEach(() => (process.env = { PATH: original.PATH, XDG_CACHE_HOME: folderWith() }));
  afterEach(() => (process.env = original));

  const fillWith = (text: string) => async (folder: string) => {
    await mkdir(folder);
    await writeFile(join(folder, "tool"), text);
  };
  const read = async (entry: Promise<string>) => readFileSync(join(await entry, "tool"), "utf8");

  it("are cached by their inputs", async () => {
    assert.equal(await read(cached("tool", [1], fillWith("first"))), "first");
    assert.equal(await read(cached("tool", [1], fillWith("second"))), "first");
    assert.equal(await read(cached("tool", [2], fillWith("third"))), "third");
  });

  it("leave one whole entry after a failure and a race", async () => {
    const fail = (folder: string) => fillWith("half")(folder).then(() => Promise.reject(new Error("broke")));
    await assert.rejects(cached("tool", [], fail), /broke/);
    const [entry] = await Promise.all([cached("tool", [], fillWith("whole")), cached("tool", [], fillWith("whole"))]);
    assert.equal(readFileSync(join(entry, "tool"), "utf8"), "whole");
    assert.equal(readdirSync(dirname(entry)).length, 2, "the entry and its folder");
  });

  it("name micromamba when it is missing", async () => {
    process.env.PATH = folderWith();
    await assert.rejects(ensureCondaPackages("node", ["nodejs=24"]), /micromamba is needed.*\n.*Install it/);
  });

  it("use the Pulumi on the PATH, with a local backend and a private passphrase that never changes", async () => {
    const bin = folderWith({ pulumi: "#!/bin/sh\n" });
    const state = folderWith();
    process.env.PATH = bin;
    const env = await pulumiEnvironment(state);
    assert.ok(env.PATH?.startsWith(`${bin}:`));
    assert.equal(env.PULUMI_BACKEND_URL, `file://${state}/pulumi-state`);
    assert.equal(statSync(join(state, "passphrase")).mode & 0o777, 0o600);
    assert.deepEqual(await pulumiEnvironment(state), env);
  });

  it("prepare one state folder for many callers at once", async () => {
    const state = folderWith();
    const pulumi = { bin: folderWith(), origin: "source" } as const;
    const all = await Promise.all(Array.from({ length: 20 }, () => pulumiEnvironment(state, pulumi)));
    assert.equal(new Set(all.map((env) => env.PULUMI_CONFIG_PASSPHRASE)).size, 1);
    assert.match(all[0]!.PULUMI_CONFIG_PASSPHRASE!, /^\w{48}$/);
    const plugins = join(state, "pulumi-home", "plugins");
    assert.deepEqual(
      readdirSync(plugins).flatMap((name) => readdirSync(join(plugins, name))),
      ["pulumi-resource-kubernetes", "pulumi-resource-random"],
    );
  });

  it("make layers that tar can read, with a digest that depends only on the content", async () => {
    const files = { "/app/bin/run": { text: "hello", mode: 0o755 }, "/run": { link: "/app/bin/run" } };
    const layer = await ensureLayer("test", files);
    const folder = folderWith();
    assert.match(
      await run("tar", ["-tvf", layer.file]),
      /^d.* app\/?\nd.* app\/bin\/?\n-rwxr-xr-x.*\nl.* run -> \/app\/bin\/run\n$/,
    );
    await run("tar", ["-xf", layer.file, "-C", folder]);
    assert.equal(readFileSync(join(folder, "app/bin/run"), "utf8"), "hello");
    assert.equal((await ensureLayer("test", Object.fromEntries(Object.entries(files).reverse()))).digest, layer.digest);
  });
});
