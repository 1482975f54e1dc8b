/** Calls a second through the router to a warm tenant, beside a bare `node:http2` proxy. Each has its own process. */
import { fork, type ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import * as http2 from "node:http2";
import { join } from "node:path";
import { NODE_FLAGS } from "../model/pod/program.ts";
import { RUNTIME } from "../sandbox/stand-ins/runtime-server/service.ts";
import { LOOPBACK } from "./router-cluster.ts";
import type { Row, Sample } from "./row.ts";

const AT_ONCE = 32;
/** Many short rounds, so that a change in the machine's load falls on both sides alike. */
const ROUND_MS = 500;
const WARM_UP_ROUNDS = 6;
/** An empty gRPC message. The smaller the call, the more the router's own work weighs. */
const MESSAGE = Buffer.alloc(5);

interface Side {
  child: ChildProcess;
  port: number;
}

async function start(...args: string[]): Promise<Side> {
  const child = fork(join(import.meta.dirname, "router-side.ts"), args, { execArgv: NODE_FLAGS });
  const [port] = (await once(child, "message")) as [number];
  return { child, port };
}

async function load({ child, port }: Side, tenant: string): Promise<Sample> {
  const session = http2.connect(`http://${LOOPBACK}:${port}`);
  const headers = {
    ":method": "POST",
    ":path": RUNTIME.Invoke.path,
    "content-type": "application/grpc",
    te: "trailers",
    "grpc-timeout": "30S",
    authorization: `Bearer stand-in.${tenant}.bench`,
  };
  const call = (): Promise<void> =>
    new Promise((resolve, reject) => {
      let status: unknown;
      const stream = session.request(headers).on("error", reject);
      stream.on("trailers", (trailers: http2.IncomingHttpHeaders) => (status = trailers["grpc-status"]));
      stream.on("close", () => (status === "0" ? resolve() : reject(new Error("A call through the proxy failed."))));
      stream.resume().end(MESSAGE);
    });
  const started = performance.now();
  let calls = 0;
  const callers = Array.from({ length: AT_ONCE }, async () => {
    for (; performance.now() - started < ROUND_MS; calls++) await call();
  });
  await Promise.all(callers);
  const value = calls / ((performance.now() - started) / 1000);
  session.close();
  child.send("peak");
  const [peakBytes] = (await once(child, "message")) as [number];
  return { value, peakBytes };
}

export const routerRow: Row = {
  id: "router",
  work: "Router: calls to a warm tenant",
  unit: "calls/s",
  goal: { atLeast: 0.8 },
  rounds: 31,
  async open() {
    const tenant = randomUUID();
    const pod = await start("pod");
    const router = await start("router", tenant, `${pod.port}`);
    const bare = await start("bare", tenant, `${pod.port}`);
    for (let round = 0; round < WARM_UP_ROUNDS; round++) for (const side of [router, bare]) await load(side, tenant);
    return {
      ours: () => load(router, tenant),
      baseline: () => load(bare, tenant),
      close() {
        for (const { child } of [router, bare, pod]) child.kill();
      },
    };
  },
};
