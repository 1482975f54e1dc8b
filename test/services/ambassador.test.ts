import { afterEach, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { once } from "node:events";
import * as http2 from "node:http2";
import { connect, createServer, type AddressInfo, type Server } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import * as tls from "node:tls";
import { createCa, issueLeaf, type Identity } from "../../lib/pki/certificates.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { freePort } from "../../sandbox/ports.ts";
import { CHECKOUT } from "../../sandbox/project.ts";
import { command, fails } from "../support/command.ts";

const host = "127.0.0.1";

describe("the ambassador", () => {
  let ca: Identity;
  let cleanUps: (() => unknown)[] = [];
  before(async () => (ca = await createCa({ commonName: "mesh", days: 1 })));
  afterEach(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())).then(() => (cleanUps = [])));

  async function listen(server: Server) {
    await once(server.listen(0, host), "listening");
    cleanUps.push(() => server.close());
    return (server.address() as AddressInfo).port;
  }

  function spawn(env: object) {
    const variables = { CA_CERT: ca.cert, CA_KEY: ca.key, UPSTREAM_HOST: host, LISTEN_HOST: host, ...env };
    return command(process.execPath, [join(CHECKOUT, "services/ambassador/main.ts")], { env: variables });
  }

  let running: ReturnType<typeof spawn>;

  async function start(MODE: string, upstream: number, more = {}) {
    const port = await freePort();
    running = spawn({ MODE, LISTEN_PORT: port, UPSTREAM_PORT: upstream, HEALTH_PORT: await freePort(), ...more });
    const started = running;
    cleanUps.push(() => (started.child.kill(), started));
    await until("the ambassador", () => started.soFar.output.includes("listening"), 15_000);
    return port;
  }

  const echo = () =>
    listen(createServer({ allowHalfOpen: true }, (socket) => socket.on("error", () => {}).pipe(socket)));
  const leafOf = (issuer: Identity) => issueLeaf(issuer, { commonName: "client", days: 1 });
  const dial = (port: number, options: object) =>
    tls.connect({ host, port, ca: ca.cert, checkServerIdentity: () => undefined, ...options });

  it("serves a mesh peer, and no other client", async () => {
    const port = await start("terminate", await echo());
    const heard = (socket) => text(socket.end("hello")).catch(() => "");
    assert.equal(await heard(dial(port, await leafOf(ca))), "hello");

    const stranger = await leafOf(await createCa({ commonName: "other", days: 1 }));
    for (const options of [{}, stranger, { ...(await leafOf(ca)), maxVersion: "TLSv1.2" }])
      assert.equal(await heard(dial(port, options)), "");
    assert.doesNotMatch(await heard(connect(port, host)), /hello/);
  });

  it("sends nothing to a server outside the mesh", async () => {
    let received = "";
    const impostor = tls.createServer(await leafOf(await createCa({ commonName: "other", days: 1 })), (socket) =>
      socket.on("data", (data) => (received += data)),
    );
    const port = await start("originate", await listen(impostor));
    await text(connect(port, host).end("secret")).catch(() => "");
    assert.equal(received, "");
  });

  it("passes HTTP/2 and its trailers from originate through bridge to terminate", async () => {
    const backend = http2.createServer((request, response) => {
      response.addTrailers({ "grpc-status": "0" });
      request.pipe(response);
    });
    const port = await start("originate", await start("bridge", await start("terminate", await listen(backend))));
    const session = http2.connect(`http://${host}:${port}`);
    cleanUps.push(() => session.destroy());
    const body = "x".repeat(1_000_000);
    const stream = session.request({ ":method": "POST", ":path": "/face.Service/Call" }).end(body);
    const [[trailers], answer] = await Promise.all([once(stream, "trailers"), text(stream)]);
    assert.deepEqual([trailers["grpc-status"], answer === body], ["0", true]);
  });

  it("renews its certificate without dropping a connection", async () => {
    const short = { LEAF_SECONDS: 3 };
    const secure = await start("terminate", await echo(), short);
    const port = await start("originate", secure, short);
    const open = connect(port, host);
    const leaf = await leafOf(ca);
    const certificate = async () => {
      const socket = dial(secure, leaf);
      await once(socket, "secureConnect");
      return [socket.getPeerCertificate(), socket.destroy()][0] as tls.PeerCertificate;
    };
    open.write("before ");
    const first = await certificate();
    await until("the first certificate's end", () => Date.now() > Date.parse(first.valid_to) + 1000);

    assert.notEqual((await certificate()).serialNumber, first.serialNumber);
    assert.equal(await text(open.end("after")), "before after");
    assert.equal(await text(connect(port, host).end("new")), "new");
  });

  it("holds a connection until the upstream is there, for a bounded time", async () => {
    const upstream = await freePort();
    const context = await start("originate", upstream);
    const hasty = await start("originate", upstream, { WAIT_SECONDS: 1 });
    const waiting = text(connect(context, host).end("sent in the gap"));
    const began = Date.now();
    assert.equal(await text(connect(hasty, host).end("given up")).catch(() => ""), "");
    assert.ok(Date.now() - began >= 1000);

    await start("terminate", await echo(), { LISTEN_PORT: upstream });
    assert.equal(await waiting, "sent in the gap");
  });

  it("leaves new connections to the next pod once its own is stopping, and keeps the open ones", async () => {
    const secure = await start("terminate", await echo());
    const old = running;
    const port = await start("originate", secure);
    const open = connect(port, host);
    open.write("before");
    await once(open, "data");
    old.child.kill("SIGUSR2");
    await until("the listener to close", () => old.soFar.output.includes("takes no new connections"), 5000);

    const waiting = text(connect(port, host).end());
    await start("terminate", await listen(createServer((socket) => socket.end("the next pod"))), {
      LISTEN_PORT: secure,
    });
    assert.deepEqual([await waiting, await text(open.end("after"))], ["the next pod", "after"]);
  });

  it("exits on a bad variable, naming it", async () => {
    await fails(spawn({ MODE: "relay" }), /MODE must be one of/);
    await fails(spawn({ MODE: "terminate", UPSTREAM_PORT: "http" }), /UPSTREAM_PORT must be a whole number/);
  });
});
