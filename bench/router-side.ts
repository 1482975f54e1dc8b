/** One process of the benchmark of the router: `pod`, `router` or `bare`. It sends its port, and its peak when asked. */
import { once } from "node:events";
import * as http2 from "node:http2";
import type { AddressInfo } from "node:net";
import { Registry } from "prom-client";
import { listen } from "../lib/grpc/service.ts";
import { atLeast } from "../lib/process/log-level.ts";
import { log } from "../lib/process/log.ts";
import { readRouterSettings } from "../model/tenant-runtime/variables.ts";
import { createIdentity } from "../sandbox/stand-ins/identity/service.ts";
import { createRouter } from "../services/tenant-router/router.ts";
import { LOOPBACK, MemoryCluster } from "./router-cluster.ts";

const [side, tenant = "", podPort = ""] = process.argv.slice(2);

async function serve(
  onStream: (stream: http2.ServerHttp2Stream, headers: http2.IncomingHttpHeaders) => void,
): Promise<number> {
  const server = http2.createServer().on("stream", onStream);
  await once(server.listen(0, LOOPBACK), "listening");
  return (server.address() as AddressInfo).port;
}

/** It echoes without decoding, so that the proxy and not the pod sets the pace. */
function startPod(): Promise<number> {
  return serve((stream) => {
    stream.respond({ "content-type": "application/grpc" }, { waitForTrailers: true });
    stream.once("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" })).pipe(stream);
  });
}

/** The least that passes a gRPC call and its trailers on: no token, tenant, cancellation or failure. */
function startBare(): Promise<number> {
  const session = http2.connect(`http://${LOOPBACK}:${podPort}`);
  return serve((caller, headers) => {
    const pod = caller.pipe(session.request(headers));
    let trailers = {};
    pod.once("trailers", (received: object) => (trailers = received));
    pod.once("response", (response) => {
      caller.respond(response, { waitForTrailers: true });
      pod.pipe(caller).once("wantTrailers", () => caller.sendTrailers(trailers));
    });
  });
}

async function startRouter(): Promise<number> {
  const cluster = new MemoryCluster();
  cluster.put({ id: tenant, short: tenant.slice(0, 8) });
  const settings = readRouterSettings({
    LISTEN_HOST: LOOPBACK,
    ROUTER_TOKEN: "no-controller-is-called",
    TENANT_GRPC_PORT: podPort,
    IDENTITY_GRPC_ADDR: `${LOOPBACK}:${await listen(createIdentity(), 0, LOOPBACK)}`,
  });
  const { directory, lookup } = cluster;
  const parts = { directory, lookup, client: cluster, registry: new Registry(), log: atLeast(settings.logLevel, log) };
  return createRouter({ ...settings, port: 0 }, parts).listen();
}

process.on("disconnect", () => process.exit(0));
process.on("message", () => process.send?.(process.resourceUsage().maxRSS * 1024));
process.send?.(await (side === "pod" ? startPod() : side === "bare" ? startBare() : startRouter()));
