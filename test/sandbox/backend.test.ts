import { before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createCa, type Identity } from "../../lib/pki/certificates.ts";
import { boot } from "../../sandbox/stand-ins/backend/boot.ts";
import { exchange } from "../../sandbox/stand-ins/backend/exchange.ts";
import { listen } from "../../sandbox/stand-ins/backend/listener.ts";
import { ensureBuckets } from "../../sandbox/stand-ins/backend/object-store.ts";
import type { Env } from "../../sandbox/stand-ins/backend/settings.ts";
import { addressOf, atEnd, folderWith } from "./fixtures.ts";

const newKey = () => randomBytes(32).toString("base64");
const KEY = newKey();
const KEYS = { OBJECTSTORE_ACCESS_KEY: "known", OBJECTSTORE_SECRET_KEY: newKey() };
const LATER = { STAND_IN_BUILD: "tide", CORE_ENVELOPE_KEK: undefined, TIDE_ENVELOPE_KEK: KEY };
const VOTER = { RAFT_NODE_ID: "1", RAFT_MTLS_ADDR: "127.0.0.1:0" };
const meshOf = (ca: Identity) => ({ MESH_CA_CERT: ca.cert, MESH_CA_KEY: ca.key });

/** An S3 server that knows one access key, and only which buckets exist. */
async function fakeStore(...initial: string[]) {
  const buckets = new Set(initial);
  const server = createServer(({ method, url = "", headers }, response) => {
    if (!headers.authorization?.includes("Credential=known/")) return response.writeHead(403).end();
    if (method === "PUT") buckets.add(url.slice(1));
    response.writeHead(buckets.has(url.slice(1)) ? 200 : 404).end();
  });
  return { buckets, address: await addressOf(server) };
}

describe("the backend stand-in", function () {
  this.timeout(10_000);
  let ca: Identity, otherCa: Identity, expiredCa: Identity, store: string, notAFolder: string;

  before(async () => {
    const make = (now?: Date) => createCa({ commonName: "mesh", days: 1, now });
    [ca, otherCa, expiredCa] = await Promise.all([make(), make(), make(new Date("2020-01-01"))]);
    store = (await fakeStore("face")).address;
    notAFolder = join(folderWith({ file: "" }), "file");
  });

  const environment = (changes: Env = {}): Env => ({
    AUTH_JWT_SECRET: "session-key",
    CORE_ENVELOPE_KEK: KEY,
    ...meshOf(ca),
    INFERENCE_REMOTE_URL: "http://inference.test",
    SQLITE_PATH: join(folderWith(), "face.db"),
    FACE_BIND_HOST: "127.0.0.1",
    ...changes,
  });

  async function start(changes?: Env, log: string[] = []): Promise<string> {
    const backend = await boot(environment(changes), (line) => log.push(line));
    atEnd(() => backend.stopRaft?.());
    return addressOf(await listen(backend, 0));
  }

  async function call(address: string, endpoint: string, body = ""): Promise<[number, Record<string, unknown>]> {
    const [method, path] = endpoint.split(" ");
    const reply = await exchange(new URL(`http://${address}${path}`), { method }, Buffer.from(body));
    return [reply.status, JSON.parse(reply.body.toString())];
  }

  it("imports a face.db only once, as the later build", async () => {
    const data = { SQLITE_PATH: join(folderWith(), "face.db") };
    const earlier = await start(data);
    await call(earlier, "POST /api/rows", "old");
    await call(await start({ ...data, ...LATER }), "POST /api/rows", "new");
    await call(earlier, "POST /api/rows", "too late");
    assert.deepEqual(await call(await start({ ...data, ...LATER }), "GET /api/rows"), [200, ["old", "new"]]);
  });

  describe("refuses to boot", () => {
    const withStore = (changes: Env) => ({ OBJECTSTORE_ENDPOINT: store, ...KEYS, ...changes });
    // prettier-ignore
    const cases: [string, () => Env, RegExp][] = [
      ["with a relative SQLITE_PATH", () => ({ SQLITE_PATH: "face.db" }), /must be an absolute path/],
      ["without a session key", () => ({ AUTH_JWT_SECRET: "" }), /AUTH_JWT_SECRET unset/],
      ["with an unknown secret backend", () => ({ SECRET_BACKEND: "vault" }), /AUTH_JWT_SECRET unset.*SECRET_BACKEND/],
      ["with half a mesh CA", () => ({ MESH_CA_KEY: undefined }), /mesh identity unavailable/],
      ["with an unreadable mesh CA", () => ({ MESH_CA_CERT: "junk" }), /mesh identity unavailable/],
      ["with an expired mesh CA", () => meshOf(expiredCa), /mesh identity unavailable.*expired/],
      ["with an unknown embedding format", () => ({ EMBEDDING_FORMAT: "bert" }), /unknown embedding format/],
      ["with a blank inference URL", () => ({ INFERENCE_REMOTE_URL: " ", REMOTE_LLAMA_URL: "http://old.test" }), /no inference endpoint configured/],
      ["without an envelope key", () => ({ CORE_ENVELOPE_KEK: undefined }), /at-rest KEK unavailable/],
      ["with a key that is not base64", () => ({ CORE_ENVELOPE_KEK: `${KEY.slice(1)}!` }), /is not valid base64/],
      ["with a key encoded twice", () => ({ CORE_ENVELOPE_KEK: btoa(KEY) }), /KEK must be 32 bytes/],
      ["with a short retired key", () => ({ CORE_ENVELOPE_KEK_RETIRED: "AAAA" }), /KEK must be 32 bytes/],
      ["with OBJECTSTORE_USE_SSL, even empty", () => ({ OBJECTSTORE_USE_SSL: "" }), /OBJECTSTORE_USE_SSL is set/],
      ["with a store and no keys", () => ({ OBJECTSTORE_ENDPOINT: store }), /without credentials/],
      ["with half a vacuum key", () => withStore({ OBJECTSTORE_VACUUM_ACCESS_KEY: "known" }), /VACUUM.*without credentials/],
      ["with an outside store over HTTP", () => withStore({ OBJECTSTORE_ENDPOINT: "s3.invalid:9000" }), /in cleartext/],
      ["with a key that the store refuses", () => withStore({ OBJECTSTORE_ACCESS_KEY: "other" }), /object store configured but unavailable.*403/],
      ["with a store and no envelope key", () => withStore({ CORE_ENVELOPE_KEK: "" }), /configured but unavailable: at-rest KEK unavailable/],
      ["when it cannot write its connections", () => ({ FACE_CONNECTIONS_DIR: notAFolder }), /FACE_CONNECTIONS_DIR/],
      ["as the later build, with the earlier one's key", () => ({ STAND_IN_BUILD: "tide" }), /FACE appfs root: .*KEK unavailable: TIDE_ENVELOPE_KEK/],
      ["as the later build, with a bad bucket", () => withStore({ ...LATER, FACE_APPFS_BUCKET: "a.b" }), /FACE_APPFS_BUCKET/],
      ["as a voter without an address", () => ({ RAFT_NODE_ID: "1" }), /raft orchestrator failed to start.*RAFT_MTLS_ADDR/],
      ["as a runner with a raft id", () => ({ ...VOTER, SERVICE_ROLE: "runner" }), /raft orchestrator failed to start.*not a voter/],
      ["with a raft id that its peers lack", () => ({ ...VOTER, RAFT_PEERS: "2@peer:7443" }), /raft orchestrator failed to start.*not a voter/],
      ["when it cannot write its raft state", () => ({ ...VOTER, RAFT_DATA_DIR: notAFolder }), /raft orchestrator failed to start/],
      ["when enrolling without a token", () => ({ RUNNER_ENROLL_ADDR: "face.test:443" }), /RUNNER_ENROLL_TOKEN is empty/],
    ];
    for (const [name, changes, fragment] of cases) {
      it(name, async () => {
        await assert.rejects(start(changes()), ({ message }: Error) => {
          assert.match(message, fragment);
          return [KEY.slice(1, 20), KEYS.OBJECTSTORE_SECRET_KEY, "PRIVATE"].every((part) => !message.includes(part));
        });
      });
    }

    it("while another holds its raft state", async () => {
      const voter = { ...VOTER, RAFT_PEERS: "1@self:7443", RAFT_DATA_DIR: folderWith() };
      await start(voter);
      await assert.rejects(start(voter), /raft orchestrator failed to start.*locked/);
    });

    it("for the first of several faults, in FACE's order", async () => {
      const faults: [Env, RegExp][] = [
        [{ AUTH_JWT_SECRET: "" }, /AUTH_JWT_SECRET/],
        [{ MESH_CA_CERT: "" }, /mesh/],
        [{ EMBEDDING_FORMAT: "bert" }, /embedding/],
        [{ INFERENCE_REMOTE_URL: "" }, /inference/],
        [{ CORE_ENVELOPE_KEK: "" }, /KEK/],
        [{ RAFT_NODE_ID: "1" }, /raft/],
        [{ RUNNER_ENROLL_ADDR: "face.test:443" }, /ENROLL/],
      ];
      for (const [index, [, fragment]] of faults.entries()) {
        await assert.rejects(start(Object.assign({}, ...faults.slice(index).map(([env]) => env))), fragment);
      }
    });
  });

  it("boots with warnings and with secrets from files, and answers its probes", async () => {
    const log: string[] = [];
    const files = { SECRET_BACKEND: "file", SECRETS_DIR: folderWith({ "auth-jwt-secret": "k" }), AUTH_JWT_SECRET: "" };
    const address = await start({ ...VOTER, ...files }, log);
    assert.match(log.join("\n"), /break-glass admin not seeded\n.*MEMORY-ONLY/);
    assert.deepEqual(await call(address, "GET /livez"), [200, { status: "alive" }]);
    assert.equal((await call(address, "GET /readyz"))[1].status, "ready");
    assert.equal((await call(address, "GET /auth/config"))[0], 200);
  });

  it("seals rows, and opens them only with the same key or that key retired", async () => {
    const SQLITE_PATH = join(folderWith(), "face.db");
    assert.equal((await call(await start({ SQLITE_PATH }), "POST /api/rows", "a plain row"))[0], 201);
    assert.ok(!readFileSync(`${SQLITE_PATH}-wal`).includes("a plain row"));

    const rotated = { SQLITE_PATH, CORE_ENVELOPE_KEK: newKey() };
    assert.equal((await call(await start(rotated), "GET /api/rows"))[0], 500);
    const retiring = await start({ ...rotated, CORE_ENVELOPE_KEK_RETIRED: `${newKey()}, ${KEY}` });
    assert.deepEqual(await call(retiring, "GET /api/rows"), [200, ["a plain row"]]);
  });

  it("admits the admin and nobody else", async () => {
    const logIn = async (address: string, body: object) =>
      (await call(address, "POST /auth/login", JSON.stringify(body)))[0];
    const address = await start({ ADMIN_EMAIL: "a@face.test", ADMIN_PASSWORD: "right" });
    assert.equal(await logIn(address, { email: "a@face.test", password: "right" }), 200);
    assert.equal(await logIn(address, { email: "a@face.test", password: "wrong" }), 401);
    assert.equal(await logIn(await start(), {}), 401);
  });

  describe("a fetch", () => {
    async function fetchThrough(changes: Env = {}) {
      const FACE_APPFS_DIR = folderWith();
      const identity = { FACE_TENANT: "acme", RUNNER_ID: "etl", STAND_IN_VERSION: "2" };
      const runner = await start({ SERVICE_ROLE: "runner", FACE_APPFS_DIR, ...identity, ...changes });
      return call(await start({ MANAGED_RUNNER_ENDPOINT: runner, FACE_APPFS_DIR }), "POST /api/fetch");
    }

    it("is answered by the runner", async () => {
      assert.deepEqual(await fetchThrough(), [200, { tenant: "acme", runnerId: "etl", version: "2" }]);
    });

    const mismatches: [string, () => Env, RegExp][] = [
      ["mesh CA", () => meshOf(otherCa), /certificate/],
      ["envelope key", () => ({ CORE_ENVELOPE_KEK: newKey() }), /invalid or expired session token/],
      ["appfs root", () => ({ FACE_APPFS_DIR: folderWith() }), /invalid or expired session token/],
    ];
    for (const [what, changes, cause] of mismatches) {
      it(`fails when the runner has another ${what}`, async () => {
        const [status, { error }] = await fetchThrough(changes());
        assert.equal(status, 502);
        assert.match(String(error), /^dedicated runner unreachable/);
        assert.match(String(error), cause);
      });
    }

    it("is refused without a mesh client certificate", async () => {
      const runner = await start({ SERVICE_ROLE: "runner" });
      assert.equal((await call(runner, "POST /api/fetch"))[0], 403);
      const withoutCertificate = { method: "POST", ca: ca.cert, checkServerIdentity: () => undefined };
      await assert.rejects(exchange(new URL(`https://${runner}/api/fetch`), withoutCertificate));
    });
  });

  it("makes its three buckets, and gives up on a store that refuses it", async () => {
    const { address, buckets } = await fakeStore();
    const litestream = {
      MINIO_ENDPOINT: address,
      MINIO_BUCKET: "replica",
      MINIO_ACCESS_KEY: "known",
      MINIO_SECRET_KEY: "s",
    };
    const ensure = (env: Env) => ensureBuckets({ OBJECTSTORE_ENDPOINT: address, ...KEYS, ...env }, 0, () => undefined);
    await ensure(litestream);
    assert.deepEqual([...buckets], ["core", "face", "replica"]);
    await assert.rejects(ensure({ ...litestream, MINIO_ACCESS_KEY: "other" }), /unavailable.*403/);
    await assert.rejects(ensure({ ...litestream, MINIO_ENDPOINT: `http://${address}` }), /no scheme/);
  });

  it("commits writes while it drains, then exits 0", async () => {
    const main = join(import.meta.dirname, "../../sandbox/stand-ins/backend/main.ts");
    const env = environment({ STAND_IN_DRAIN_MS: "700", ADMIN_EMAIL: "a@face.test", ADMIN_PASSWORD: "p" });
    const server = spawn(process.execPath, [main, "serve", "--port", "0"], { env });
    atEnd(() => server.kill("SIGKILL"));
    const port = /listening on (\d+)/.exec(String(await once(server.stdout, "data")))?.[1];
    const exit = once(server, "exit");
    server.kill("SIGTERM");
    await sleep(100);
    assert.equal((await call(`127.0.0.1:${port}`, "POST /api/rows", "late"))[0], 201);
    assert.deepEqual(await exit, [0, null]);
  });
});
