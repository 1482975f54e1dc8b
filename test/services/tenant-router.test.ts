import { afterEach, beforeEach, describe, it } from "mocha";
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import * as http2 from "node:http2";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { status } from "@grpc/grpc-js";
import * as fc from "fast-check";
import { Registry } from "prom-client";
import { LOOPBACK, MemoryCluster } from "../../bench/router-cluster.ts";
import { listen, StatusError } from "../../lib/grpc/service.ts";
import { startExport } from "../../lib/telemetry/otlp.ts";
import { readRouterSettings } from "../../model/tenant-runtime/variables.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { createIdentity } from "../../sandbox/stand-ins/identity/service.ts";
import { createRuntimeServer } from "../../sandbox/stand-ins/runtime-server/service.ts";
import { createLifecycleServer } from "../../services/tenant-controller/server.ts";
import { Call } from "../../services/tenant-router/call.ts";
import { formatTimeout, parseTimeout } from "../../services/tenant-router/headers.ts";
import { REMEMBER_MS } from "../../services/tenant-router/identity.ts";
import { UNCONFIRMED_MS } from "../../services/tenant-router/open-calls.ts";
import { createRouter } from "../../services/tenant-router/router.ts";
import { SEEDED } from "../support/plans.ts";
import { invoke, pause, say, tokenOf } from "../support/tenant-calls.ts";

const ACME = { id: "0190aaaa-0000-7000-8000-00000000000a", short: "0190aaaa" };
const GLOBEX = { id: "0190aaaa-0000-7000-8000-00000000000b", short: "0190aaaa" };
const NAME = "runtime-t-0190aaaa";
const SECRET = "the-routers-own-secret";
const token = tokenOf(ACME.id);
const GRPC = { ":method": "POST", ":path": "/a.B/C", "content-type": "application/grpc" };

describe("the tenant router", () => {
  let cleanUps: (() => unknown)[];
  beforeEach(() => void (cleanUps = []));
  afterEach(async () => {
    for (const cleanUp of cleanUps.toReversed()) await cleanUp();
  });

  async function serve(server) {
    cleanUps.push(() => (server.forceShutdown ?? server.close).call(server));
    if (server.bindAsync) return listen(server, 0, LOOPBACK);
    await once(server.listen(0, LOOPBACK), "listening");
    return (server.address() as AddressInfo).port;
  }

  /** A router between real gRPC servers. ACME sleeps, and the controller wakes whoever it is asked to. */
  async function start({ pod = createRuntimeServer({}) as object, env = {}, otlpUrl = "" } = {}) {
    const state = {
      ahead: 0,
      revoked: false,
      role: "ROLE_OWNER",
      asked: 0,
      woken: [] as string[],
      beforeWake: async () => {},
    };
    const cluster = new MemoryCluster(() => Date.now() + state.ahead);
    const registry = new Registry();
    const lines = [] as string[];
    const log = (...line: unknown[]) => void lines.push(JSON.stringify(line));
    cluster.put(ACME, { replicas: 0 });
    const identity = createIdentity(
      (given) => (state.asked++, state.revoked && given === token),
      () => state.role,
    );
    const ensureReady = async (id: string) => {
      state.woken.push(id);
      await state.beforeWake();
      cluster.put({ ...ACME, id });
      return "";
    };
    const settings = { token: SECRET, wakeTimeoutMs: 10_000 };
    const controller = createLifecycleServer({ lifecycle: { ensureReady }, settings, log() {}, observe() {} });
    const routerSettings = readRouterSettings({
      LISTEN_HOST: LOOPBACK,
      ROUTER_TOKEN: SECRET,
      TENANT_GRPC_PORT: String(await serve(pod)),
      IDENTITY_GRPC_ADDR: `${LOOPBACK}:${await serve(identity)}`,
      CONTROLLER_GRPC_ADDR: `${LOOPBACK}:${await serve(controller)}`,
      ...env,
    });
    const telemetry = otlpUrl
      ? startExport({ url: otlpUrl, service: "router", environment: "dev", registry, log })
      : undefined;
    const { directory, lookup } = cluster;
    const router = createRouter(
      { ...routerSettings, port: 0 },
      { directory, lookup, client: cluster, registry, log, telemetry },
    );
    const address = `${LOOPBACK}:${await router.listen()}`;
    cleanUps.push(() => router.drain(0));
    const call = (more = {}) => invoke(address, { token, ...more });
    const raw = (headers = {}, options = {}) => {
      const session = http2.connect(`http://${address}`).on("error", () => {});
      cleanUps.push(() => session.destroy());
      return session.request({ ...GRPC, authorization: `Bearer ${token}`, ...headers }, options).on("error", () => {});
    };
    const lastSeen = () => directory.get(ACME.id)!.lastSeen!;
    return { state, cluster, registry, lines, identity, controller, router, telemetry, call, raw, lastSeen };
  }

  /** A pod that is plain HTTP/2, and the first stream that it gets. */
  function rawPod() {
    const pod = http2.createServer();
    return {
      pod,
      reached: once(pod, "stream").then(([stream, , , raw]) => ({ stream: stream.on("error", () => {}), raw })),
    };
  }

  it("wakes a tenant once for calls at one time, and streams each answer with its trailers", async () => {
    const { call, state } = await start();
    state.beforeWake = () => sleep(300);
    const slow = call({ messages: [say("first"), pause(600), say("second")] });
    const others = Promise.all([call(), call(), call()]);
    await until("the first chunk alone", () => slow.chunks.join() === "first", 10_000);
    const { status, chunks, trailers } = await slow;
    assert.deepEqual([status, chunks, trailers["x-chunks"]], ["OK", ["first", "second"], "2"]);
    assert.deepEqual(new Set((await others).map(({ status }) => status)), new Set(["OK"]));
    assert.deepEqual([state.woken, state.asked], [[ACME.id], 1]);
  });

  it("tells the pod the verified claims, whatever the caller sent, and keeps the token back", async () => {
    const { call, state } = await start();
    const forged = { "x-tenant-id": GLOBEX.id, "x-org-id": GLOBEX.id, "x-user-id": "root", "x-roles": ["owner", "x"] };
    const claimsIn = async (token: string) => {
      const { told } = (await call({ token, headers: { ...forged, "x-trace-id": "kept" } })).pod;
      return [...Object.keys(forged), "authorization", "x-trace-id"].map((name) => told[name]);
    };
    for (let times = 0; times < 2; times++)
      assert.deepEqual(await claimsIn(token), [ACME.id, ACME.id, "alice", "member", undefined, "kept"]);
    const key = `pbk_test_${ACME.id.toUpperCase()}`;
    assert.deepEqual(await claimsIn(key), [ACME.id, ACME.id, undefined, "owner", undefined, "kept"]);
    assert.deepEqual(state.woken, [ACME.id]);
  });

  it("wakes nothing for a bad token, and repeats it nowhere", async () => {
    const { call, state, lines } = await start();
    const answers = await Promise.all([undefined, "hunter2", tokenOf("nobody")].map((token) => call({ token })));
    assert.deepEqual(
      answers.map(({ status }) => status),
      ["UNAUTHENTICATED", "UNAUTHENTICATED", "PERMISSION_DENIED"],
    );
    assert.deepEqual(state.woken, []);
    assert.doesNotMatch(JSON.stringify([answers, lines]), /hunter2|stand-in/);
  });

  it("serves a known token through an outage of identity, but wakes nothing with it", async () => {
    const { call, state, identity, cluster } = await start();
    await call();
    identity.forceShutdown();
    assert.equal((await call()).status, "OK");
    cluster.put(ACME, { replicas: 0 });
    assert.equal((await call()).status, "UNAVAILABLE");
    assert.equal((await call({ token: tokenOf(GLOBEX.id) })).status, "UNAVAILABLE");
    assert.equal(state.woken.length, 1);
  });

  it("forgets a token, so that revoking it takes effect", async () => {
    const { call, state } = await start();
    await call();
    Object.assign(state, { revoked: true, ahead: REMEMBER_MS });
    assert.equal((await call()).status, "UNAUTHENTICATED");
  });

  it("ends the open calls of a revoked token, with one question for all, and no other token's", async () => {
    const { call, state } = await start();
    const messages = [say("a"), pause(60_000)];
    const other = call({ messages, token: `pbk_test_${ACME.id}` });
    const open = [call({ messages }), call({ messages })];
    await until("the streams", () => [other, ...open].every(({ chunks }) => chunks.length > 0), 10_000);
    Object.assign(state, { revoked: true, ahead: REMEMBER_MS, asked: 0 });
    for (const { status, chunks } of await Promise.all(open))
      assert.deepEqual([status, chunks], ["UNAUTHENTICATED", ["a"]]);
    await sleep(100);
    other.cancel();
    assert.deepEqual([(await other).status, state.asked], ["CANCELLED", 2]);
  });

  it("cuts the pod off from a revoked caller that goes on sending, and reads nothing", async () => {
    const { pod, reached } = rawPod();
    const { raw, state } = await start({ pod });
    raw().write("half");
    const { stream } = await reached;
    stream.respond({});
    stream.resume().write(Buffer.alloc(4_000_000));
    Object.assign(state, { revoked: true, ahead: REMEMBER_MS });
    await new Promise((resolve) => stream.once("close", resolve));
    assert.ok(stream.rstCode > 0);
  });

  it("ends a call whose token is revoked while its tenant wakes", async () => {
    const { call, state } = await start();
    state.beforeWake = () => (Object.assign(state, { revoked: true, ahead: REMEMBER_MS }), sleep(1500));
    const { status, chunks } = await call();
    assert.deepEqual([status, chunks], ["UNAUTHENTICATED", []]);
  });

  it("ends an open call whose token has lost its role", async () => {
    const { call, state } = await start();
    const open = call({ token: `pbk_test_${ACME.id}`, messages: [say("a"), pause(60_000)] });
    await until("the stream", () => open.chunks.length > 0, 10_000);
    Object.assign(state, { role: "ROLE_MEMBER", ahead: REMEMBER_MS });
    assert.match((await open).details, /claims have changed/);
  });

  it("keeps an open call through a short outage of identity, and ends it in a long one", async () => {
    const { call, state, identity } = await start();
    const open = call({ messages: [say("a"), pause(1500), say("b"), pause(60_000)] });
    await until("the stream", () => open.chunks.length > 0, 10_000);
    identity.forceShutdown();
    state.ahead = UNCONFIRMED_MS - 10_000;
    await Promise.race([open, until("the second chunk", () => open.chunks.length > 1, 10_000)]);
    state.ahead = UNCONFIRMED_MS;
    const { status, chunks } = await open;
    assert.deepEqual([status, chunks], ["UNAVAILABLE", ["a", "b"]]);
  });

  it("serves an awake tenant that it has never seen while the controller is down", async () => {
    const { call, controller, cluster, router } = await start();
    assert.equal(await router.reachesDependencies(), true);
    controller.forceShutdown();
    assert.match((await call()).details, /cannot be started now/);
    cluster.put(ACME);
    assert.equal((await call()).status, "OK");
    assert.equal(await router.reachesDependencies(), false);
  });

  it("is refused by the controller without the routers' token", async () => {
    const { call, state, router, lines } = await start({ env: { ROUTER_TOKEN: "not-the-routers-secret" } });
    assert.equal((await call()).status, "UNAVAILABLE");
    assert.deepEqual([state.woken, await router.reachesDependencies()], [[], false]);
    assert.match(lines.join(), /Only a router may call/);
  });

  it("passes on the refusal of a full runtime, and no other word of the controller's", async () => {
    const { call, state } = await start();
    state.beforeWake = () => Promise.reject(new StatusError(status.RESOURCE_EXHAUSTED, "private"));
    const { status: code, details } = await call();
    assert.deepEqual([code, details], ["RESOURCE_EXHAUSTED", "The runtime has reached its cap on tenants."]);
  });

  it("sends nothing to a name that has passed to another tenant, or to an address that has", async () => {
    const { pod, reached } = rawPod();
    const { call, cluster } = await start({ pod });
    cluster.put(ACME);
    const service = cluster.services.get(NAME);
    cluster.put(GLOBEX, { watched: false });
    const outcome = () => Promise.race([reached.then(() => "reached"), call({ timeoutMs: 400 }).then((r) => r.status)]);
    assert.equal(await outcome(), "DEADLINE_EXCEEDED");
    cluster.services.set(NAME, { ...service, spec: { clusterIPs: ["192.0.2.1"] } });
    assert.equal(await outcome(), "DEADLINE_EXCEEDED");
    cluster.services.set(NAME, service!);
    assert.equal(await outcome(), "reached");
  });

  it("takes the time of a wake off the deadline, and keeps the deadline itself while it waits", async () => {
    const { call, raw, state } = await start();
    state.beforeWake = () => sleep(500);
    const [response] = await once(raw({ "grpc-timeout": "50m" }).end(), "response");
    assert.equal(response["grpc-status"], String(status.DEADLINE_EXCEEDED));
    const { msLeft } = (await call({ timeoutMs: 30_000 })).pod.told;
    assert.ok(msLeft > 20_000 && msLeft < 29_900, `${msLeft}`);
  });

  it("passes on the pod's own failures, and counts each call by its status", async () => {
    const { call, raw, registry } = await start();
    const { status, details } = await call({ messages: [say("a"), { role: "fail", content: "9" }] });
    assert.deepEqual([status, details], ["FAILED_PRECONDITION", "it was asked to fail"]);
    assert.equal((await once(raw().end(), "response"))[0]["grpc-status"], "12");
    const counted = /FAILED_PRECONDITION"} 1\n.*UNIMPLEMENTED"} 1\n[^]*open_calls 0/;
    await until("the counts", async () => counted.test(await registry.metrics()), 5000);
  });

  for (const isComplete of [true, false]) {
    it(`passes on a cancellation ${isComplete ? "after" : "in the middle of"} an upload`, async () => {
      const { pod, reached } = rawPod();
      const cancel = new AbortController();
      const caller = (await start({ pod })).raw({}, { signal: cancel.signal });
      caller[isComplete ? "end" : "write"]("half");
      const { stream } = await reached;
      let seemedComplete = false;
      stream.on("end", () => (seemedComplete = !stream.rstCode));
      await once(stream.resume(), isComplete ? "end" : "data");
      cancel.abort();
      await new Promise((resolve) => stream.once("close", resolve));
      assert.deepEqual([stream.rstCode > 0, seemedComplete], [true, isComplete]);
    });
  }

  it("ends a call as UNAVAILABLE when its pod dies, and connects again for the next", async () => {
    const { pod, reached } = rawPod();
    const { call } = await start({ pod });
    const running = call();
    const { stream } = await reached;
    stream.respond({ "content-type": "application/grpc" });
    await sleep(100);
    stream.session.destroy();
    const { status, details } = await running;
    assert.deepEqual([status, details], ["UNAVAILABLE", "The connection to the tenant's pod was lost."]);
    pod.on("stream", (next) => next.respond({ "grpc-status": "5" }, { endStream: true }));
    assert.equal((await call()).status, "NOT_FOUND");
  });

  it("carries megabytes both ways and repeated headers, and holds a pod back for a slow reader", async () => {
    const { pod, reached } = rawPod();
    const body = Buffer.alloc(4_000_000, "0123456");
    const caller = (await start({ pod })).raw({ "x-many": ["a", "b"] }).end(body);
    const trailers = once(caller, "trailers");
    const { stream, raw } = await reached;
    assert.match(raw.join(), /x-many,a,x-many,b/);
    stream.respond({}, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" })).pipe(stream);
    await sleep(300);
    assert.equal(stream.writableEnded, false);
    assert.ok((await buffer(caller)).equals(body));
    assert.equal((await trailers)[0]["grpc-status"], "0");
  });

  it("closes a connection to a pod before its stream ids run out", async () => {
    const session = http2.connect(`http://${LOOPBACK}:${await serve(createRuntimeServer({}))}`);
    await once(session, "connect");
    const proxy = http2
      .createServer()
      .on("stream", (stream, _headers, _flags, raw) => new Call(stream).forward(session, raw));
    const address = `${LOOPBACK}:${await serve(proxy)}`;
    assert.deepEqual([(await invoke(address, {})).status, session.closed], ["OK", false]);
    session.setNextStreamID(2 ** 31 - 1001);
    assert.equal((await invoke(address, {})).status, "OK");
    await until("the connection to close", () => session.closed, 5000);
  });

  it("turns away what is not gRPC", async () => {
    const { raw, state } = await start();
    for (const method of ["GET", "HEAD"])
      assert.equal((await once(raw({ ":method": method }), "response"))[0][":status"], 415);
    assert.equal(state.asked, 0);
  });

  it("records last-seen-at at most once a minute", async () => {
    const { call, state, lastSeen } = await start();
    await call();
    const first = lastSeen();
    state.ahead = 45_000;
    await call();
    assert.equal(lastSeen(), first);
    state.ahead = 61_000;
    await call();
    assert.ok(lastSeen() >= first + 61_000);
  });

  it("keeps last-seen-at fresh while a stream is open, and no longer", async () => {
    const { call, state, lastSeen } = await start({ env: { LAST_SEEN_SECONDS: "1" } });
    const open = call({ messages: [say("a"), pause(60_000)] });
    await until("the stream", () => open.chunks.length > 0, 10_000);
    state.ahead = 100_000;
    await until("a write", () => lastSeen() > Date.now() + 50_000, 5000);
    open.cancel();
    await sleep(300);
    state.ahead = 200_000;
    await sleep(400);
    assert.ok(lastSeen() < Date.now() + 150_000);
  });

  it("wakes a tenant again that a sweep has just put to sleep, rather than use its stopping pod", async () => {
    const { call, state, cluster } = await start();
    await call();
    cluster.put(ACME, { seen: Date.now() - 3_600_000 });
    cluster.put(ACME, { replicas: 0, watched: false });
    assert.equal((await call()).status, "OK");
    assert.equal(state.woken.length, 2);
  });

  it("lets an open call finish when it drains", async () => {
    const { call, router } = await start();
    const open = call({ messages: [say("a"), pause(300), say("b")] });
    await until("the stream", () => open.chunks.length > 0, 10_000);
    await router.drain(10_000);
    assert.deepEqual((await open).chunks, ["a", "b"]);
  });

  it("exports its spans and metrics over OTLP, and continues the caller's trace", async () => {
    const received: Record<string, Buffer> = {};
    const collector = createHttpServer(async (request, response) => {
      received[request.url!] = await buffer(request);
      response.setHeader("connection", "close").end();
    });
    const { call, telemetry, registry } = await start({ otlpUrl: `http://${LOOPBACK}:${await serve(collector)}` });
    const trace = "ab".repeat(16);
    const parent = "cd".repeat(8);
    const { told } = (await call({ headers: { traceparent: `00-${trace}-${parent}-01` } })).pod;
    await until("the call's end", async () => /code="OK"/.test(await registry.metrics()), 5000);
    await telemetry!.stop();
    assert.match(told.traceparent, new RegExp(`^00-${trace}-(?!${parent})`));
    for (const part of [Buffer.from(trace, "hex"), "runtime.v1.RuntimeService/Invoke", ACME.id])
      assert.ok(received["/v1/traces"]!.includes(part));
    assert.ok(received["/v1/metrics"]!.includes("runtime_router_wait_seconds"));
  });

  it("writes any time left as a grpc-timeout that is no longer", async () => {
    const property = fc.property(fc.double({ min: 1, max: 99_999_999 * 3_600_000, noNaN: true }), (ms) => {
      const read = parseTimeout(formatTimeout(ms))!;
      return read <= ms && read > ms * 0.999 - 1;
    });
    await fc.assert(property, SEEDED);
  });
});
