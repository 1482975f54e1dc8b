import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { KubeClient } from "../../../lib/kube/client.ts";

const THINGS = { apiVersion: "v1", plural: "things" };

describe("the Kubernetes client, against a stand-in server that is busy", () => {
  let faults: (number | string)[] = [];
  let times: number[] = [];
  let client: KubeClient;
  const server = createServer((request, response) => {
    times.push(performance.now());
    const fault = faults.shift() ?? 200;
    if (fault === "cut") request.socket.destroy();
    else if (fault !== "slow") response.writeHead(Number(fault), fault === 429 ? { "retry-after": 1 } : {}).end("{}");
  });
  before(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    const connection = { server: `http://127.0.0.1:${server.address().port}`, options: () => ({}) };
    client = new KubeClient(connection, { userAgent: "test", retries: 1, timeoutMs: 1000 });
  });
  after(() => (client.close(), server.close().closeAllConnections()));

  const read = () => client.get(THINGS, "a");
  const create = () => client.create(THINGS, {});
  const cases: [() => Promise<unknown>, (number | string)[], succeeds: boolean, requests: number][] = [
    [read, [503], true, 2],
    [read, ["cut"], true, 2],
    [read, ["slow"], true, 2],
    [read, [503, 503], false, 2],
    [read, [403], false, 1],
    [create, [503], false, 1],
    [create, ["cut"], false, 1],
    [create, [429], true, 2],
  ];
  for (const [call, given, succeeds, requests] of cases) {
    it(`sends a ${call === read ? "read" : "create"} ${requests} times after ${given.join(" and ")}`, async function () {
      this.timeout(10_000);
      faults = [...given];
      times = [];
      assert.deepEqual([await call().then(Boolean, () => false), times.length], [succeeds, requests]);
      if (given[0] === 429) assert.ok(times[1]! - times[0]! >= 990, "it came back before Retry-After");
    });
  }
});
