import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { KubeClient, type KubeObject } from "../../../lib/kube/client.ts";
import { WatchCache } from "../../../lib/kube/watch-cache.ts";
import { createCa, issueLeaf } from "../../../lib/pki/certificates.ts";

const THINGS = { apiVersion: "v1", plural: "things" };
const thing = (name: string, version = 1) => ({
  apiVersion: "v1",
  kind: "Thing",
  metadata: { name, uid: name, resourceVersion: String(version) },
  note: "é✓",
});

describe("the Kubernetes client, against a stand-in server", () => {
  let server: Server, client: KubeClient, stored: KubeObject[];
  const bodies: string[] = [];

  before(async () => {
    const ca = await createCa({ commonName: "test", days: 1 });
    server = createServer(
      await issueLeaf(ca, { commonName: "api", hosts: ["127.0.0.1"], days: 1 }),
      async (request, response) => {
        bodies.push(await text(request));
        const query = new URL(request.url!, "https://api").searchParams;
        if (query.has("watch")) return response.flushHeaders();
        const start = Number(query.get("continue"));
        const limit = Number(query.get("limit") ?? Infinity);
        const metadata = {
          resourceVersion: "9",
          continue: start + limit < stored.length ? String(start + limit) : undefined,
        };
        response.end(JSON.stringify({ kind: "ThingList", metadata, items: stored.slice(start, start + limit) }));
      },
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
    client = new KubeClient({ server: url, options: () => ({ ca: ca.cert }) }, { userAgent: "test" });
  });
  after(() => (client.close(), server.close().closeAllConnections()));

  it("sends a deletion's precondition, and leaves the connection fit for the next request", async () => {
    stored = [];
    await client.delete(THINGS, thing("a"));
    await client.list(THINGS);
    assert.deepEqual(bodies, ['{"preconditions":{"uid":"a"},"propagationPolicy":"Background"}', ""]);
  });

  for (const packed of [false, true]) {
    it(`fills a ${packed ? "packed" : "plain"} cache from every page, and drops only what is on none`, async () => {
      stored = Array.from({ length: 120 }, (_own, index) => thing(`t${index}`));
      const cache = new WatchCache(client, THINGS, { packed, watchSeconds: 30, onError: assert.ifError });
      await cache.start();
      const removed: string[] = [];
      cache.onChange(({ metadata }, _before, next) => void (next ?? removed.push(metadata.name)));
      stored.splice(60, 1);
      cache.note(thing("newer", 10));
      await cache.refresh().finally(() => cache.stop());
      assert.deepEqual([removed, cache.values()], [["t60"], [...stored, thing("newer", 10)]]);
    });
  }
});
