import { before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { createSleeve } from "../../sandbox/stand-ins/sleeve/server.ts";
import { addressOf, folderWith } from "./fixtures.ts";

describe("the sleeve stand-in", () => {
  const backend = createServer(async (request, response) =>
    response.end(`backend ${request.url} ${await text(request)}`),
  );
  let sleeve: string;

  before(async () => {
    const WEB_DIR = join(folderWith({ "web/index.html": "index", "web/main.dart.js": "script", outside: "" }), "web");
    sleeve = `http://${await addressOf(createSleeve({ WEB_DIR, BACKEND_ADDR: `http://${await addressOf(backend)}` }))}`;
  });

  for (const path of ["/auth/config", "/api/rows?page=2", "/webrtc/offer", "/face.v1.ModelService/Generate"]) {
    it(`forwards ${path}`, async () => {
      assert.equal(await (await fetch(sleeve + path, { method: "POST", body: "hi" })).text(), `backend ${path} hi`);
    });
  }

  it("forwards gRPC-web on any path", async () => {
    const response = await fetch(`${sleeve}/x`, { headers: { "content-type": "application/grpc-web+proto" } });
    assert.equal(await response.text(), "backend /x ");
  });

  const pages = {
    "/": "index",
    "/main.dart.js": "script",
    "/runs/7": "index",
    "/apiary": "index",
    "/..%2foutside": "index",
    "/%": "index",
  };
  for (const [path, body] of Object.entries(pages)) {
    it(`serves the ${body} at ${path}`, async () => {
      assert.equal(await (await fetch(sleeve + path)).text(), body);
    });
  }

  it("answers 502 when the backend hangs up", async () => {
    const broken = await addressOf(createServer((request) => request.destroy()));
    const address = await addressOf(createSleeve({ BACKEND_ADDR: `http://${broken}` }));
    assert.equal((await fetch(`http://${address}/api/rows`)).status, 502);
  });

  it("refuses a backend address without a scheme", () => {
    assert.throws(() => createSleeve({ BACKEND_ADDR: "face-control-plane:7100" }), /must start with http/);
  });
});
