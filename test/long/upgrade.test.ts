import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, createProject, FACECTL } from "../../sandbox/project.ts";
import { startSandbox, stopSandbox } from "../../sandbox/sandbox.ts";
import { unpackRelease } from "../support/checkout.ts";
import { fails, succeeds } from "../support/command.ts";
import { grantLeastAccess } from "../e2e/harness/access.ts";
import { runIdentity } from "../e2e/harness/identity.ts";
import { leaksIn, secretsOf } from "../e2e/harness/leaks.ts";
import { Namespace, SMALL } from "../e2e/harness/namespace.ts";
import { Stack, strictSettings } from "../e2e/harness/stack.ts";

/** The release of format 1. */
const RELEASED = "3a6eee7";

describe("a protected stack of format 1, with all three systems", function () {
  this.bail(true);
  const stack = new Stack("upgrade");
  const spaces = [stack, new Namespace("upgrade-frontier"), new Namespace("upgrade-runtime")];
  // The two versions' CRDs differ, so this has a cluster of its own.
  const released = join(stack.directory, "released");
  const stateDir = join(stack.directory, "sandbox");
  const rows = Array.from({ length: 20 }, (_own, index) => `row ${index}`);
  let holders, key: string;

  /** By name, the uid of whatever holds data or keys, and the values of a Secret. */
  async function readHolders() {
    const objects = (await Promise.all(spaces.map((space) => space.list("secrets,pvc,cp,fi,fc")))).flat();
    return Object.fromEntries(
      objects.map(({ kind, metadata, data }) => [`${kind}/${metadata.name}`, [metadata.uid, data]]),
    );
  }

  async function isWhole() {
    const now = await readHolders();
    assert.deepEqual(Object.fromEntries(Object.keys(holders).map((id) => [id, now[id]])), holders);
    assert.deepEqual(await stack.rows(), rows);
    assert.equal((await stack.fetch()).tenant, "acme");
  }

  async function exportedFromState() {
    const file = join(stack.directory, "exported.keys");
    rmSync(file, { force: true });
    await succeeds(stack.facectl("key", "export", "--from=state", file));
    return /^CORE_ENVELOPE_KEK=(.*)$/m.exec(readFileSync(file, "utf8"))![1];
  }

  before(async () => {
    const [started] = await Promise.all([startSandbox(stateDir), unpackRelease(RELEASED, released)]);
    for (const space of spaces) space.cluster = () => started;

    const identityGRPCAddr = await runIdentity(Object.assign(new Namespace("identity"), { cluster: () => started }));
    const { images } = started;
    const strict = await strictSettings("staging", stack);
    const small = { resources: SMALL };
    const pod = {
      resources: { ...SMALL, limits: { memory: "256Mi" } },
      terminationGracePeriodSeconds: 1,
      lifecycle: {},
    };
    const others = ["FrontierCluster/frontier", "Deployment/runtime-server", "Deployment/runtime-controller"];
    stack.facectlPath = join(released, "cli/facectl.ts");
    await stack.init(
      {
        ...strict,
        "images.frontier": images.frontier.digest,
        "images.frontlas": images.frontlas.digest,
        "images.runtimeServer": images.runtimeServer.digest,
        frontier: {
          namespace: spaces[1]!.name,
          spec: { frontier: { pod }, frontlas: { pod } },
          valkey: { image: images.valkey.digest },
        },
        tenantRuntime: {
          namespace: spaces[2]!.name,
          server: small,
          controller: small,
          router: { ...small, replicas: 1, config: { identityGRPCAddr } },
        },
        policyExceptions: [
          ...strict.policyExceptions,
          ...others.map((resource) => ({ ...strict.policyExceptions[0], resource })),
        ],
      },
      { main: join(released, "index.ts") },
    );
    await succeeds(stack.up());
    for (const row of rows) await stack.addRow(row);
    holders = await readHolders();
    key = (await stack.secret("core-envelope-kek"))!.CORE_ENVELOPE_KEK!;
    assert.deepEqual(leaksIn({ state: JSON.stringify(await stack.state()) }, [key]), ["state"]);

    // The user keeps their copy of index.ts, and gets the new components.
    rmSync(join(released, "components"), { recursive: true });
    symlinkSync(join(CHECKOUT, "components"), join(released, "components"));
    stack.facectlPath = FACECTL;
    stack.env = (await grantLeastAccess(stack, ...spaces.slice(1))).deployer;
  });
  after(async () => {
    await stopSandbox(stateDir);
    rmSync(stack.directory, { recursive: true });
  });

  it("is told in a preview that its state shows the keys, which can be exported from there", async () => {
    const { stdout } = await succeeds(stack.facectl("preview"));
    assert.match(stdout, /Warnings\n[^]*shows this stack's keys in clear.* facectl up --stack upgrade-/);
    assert.doesNotMatch(stdout, /--replace/);
    assert.equal(await exportedFromState(), key);
  });

  it("keeps every Secret, claim, custom resource and row under pulumi up, as the manual's deployer", async () => {
    const { output } = await succeeds(stack.up());
    assert.equal(
      /^ +warning: The state shows.*/m.exec(output)![0].match(/--replace 'urn:[^']+RandomBytes::/g)!.length,
      4,
    );
    await isWhole();
  });

  it("has its state cleaned by facectl up, for good and with no restart", async () => {
    createProject(stack.directory);
    const pods = await Promise.all(spaces.map((space) => space.podIds()));
    const { output } = await succeeds(stack.facectl("up"));
    assert.match(output, /The state no longer shows the keys[^]*: verified\./);
    const refreshed = (await succeeds(stack.up("--refresh", "--diff"))).output;
    assert.doesNotMatch(refreshed, /shows this stack's keys|to (create|update|replace|delete)/);

    const secrets = await secretsOf(stack);
    assert.ok(secrets.includes(key));
    assert.deepEqual(leaksIn({ output, refreshed, state: JSON.stringify(await stack.state()) }, secrets), []);
    assert.deepEqual(await Promise.all(spaces.map((space) => space.podIds())), pods);
    assert.equal(await exportedFromState(), key);
    await isWhole();
  });

  it("is still protected, and can be renamed", async () => {
    await fails(stack.facectl("destroy", "--yes"), /protected|cannot be deleted/, /nothing was deleted/);
    await succeeds(stack.pulumi("stack", "rename", "renamed"));
    await succeeds(stack.run("pulumi", "preview", "--stack=renamed", "--expect-no-changes"));
  });
});
