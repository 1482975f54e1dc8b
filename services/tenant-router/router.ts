/** Puts a router together. */
import { once } from "node:events";
import * as http2 from "node:http2";
import type { AddressInfo } from "node:net";
import { UnaryClient } from "../../lib/grpc/client.ts";
import type { RouterSettings } from "../../model/tenant-runtime/variables.ts";
import type { ServiceContext } from "../tenant-controller/context.ts";
import { Activity } from "./activity.ts";
import { Connections, SESSION_MEMORY, SOCKET_OPTIONS, type ConnectionParts } from "./connections.ts";
import { Controller } from "./controller.ts";
import { Identity } from "./identity.ts";
import { RouterMetrics } from "./metrics.ts";
import { OpenCalls } from "./open-calls.ts";
import { route } from "./route.ts";
import { Tenants } from "./tenants.ts";

export type RouterParts = Pick<ServiceContext, "directory" | "log" | "registry" | "telemetry"> &
  Omit<ConnectionParts, "settings">;

export interface Router {
  /** Starts listening, and gives the port. */
  listen: () => Promise<number>;
  reachesDependencies: () => Promise<boolean>;
  /** Tells callers to go elsewhere, and waits for their open calls; those that outlast `limitMs` are cut. */
  drain: (limitMs: number) => Promise<void>;
}

/** The most concurrent calls on one connection. A client with more calls queues them. */
const MAX_STREAMS = 1000;

export function createRouter(settings: RouterSettings, dependencies: RouterParts): Router {
  const { directory, log, registry, telemetry } = dependencies;
  const identityClient = new UnaryClient(settings.identity);
  const controllerClient = new UnaryClient(settings.controller);
  const activity = new Activity(directory, settings.lastSeenMs, log);
  const connections = new Connections({ ...dependencies, settings });
  const identity = new Identity(identityClient, directory.now);
  const openCalls = new OpenCalls(identity, directory.now, log);
  const parts = {
    controller: new Controller(controllerClient, settings),
    tenants: new Tenants({ directory, activity, connections }),
    metrics: new RouterMetrics(registry),
    identity,
    openCalls,
    activity,
    log,
    telemetry,
  };

  const callers = new Set<http2.ServerHttp2Session>();
  const limits = { maxSessionMemory: SESSION_MEMORY, settings: { maxConcurrentStreams: MAX_STREAMS } };
  const server = http2
    .createServer({ ...limits, ...SOCKET_OPTIONS })
    .on("session", (session) => callers.add(session.once("close", () => callers.delete(session))))
    .on(
      "stream",
      (stream: http2.ServerHttp2Stream, headers: http2.IncomingHttpHeaders, _flags: number, raw: string[]) =>
        route(parts, stream, headers, raw),
    );

  return {
    async listen() {
      await once(server.listen({ host: settings.host, port: settings.port }), "listening");
      return (server.address() as AddressInfo).port;
    },
    async reachesDependencies() {
      return (await Promise.all([identityClient.isReachable(3000), parts.controller.acceptsUs()])).every(Boolean);
    },
    async drain(limitMs) {
      server.close();
      const closed = [...callers].map((session) => new Promise((resolve) => session.once("close", resolve).close()));
      const cut = setTimeout(() => {
        log("warn", "cut the calls that were still open", { connections: callers.size });
        for (const session of callers) session.destroy();
      }, limitMs);
      await Promise.all(closed);
      clearTimeout(cut);
      activity.stop();
      openCalls.stop();
      for (const client of [connections, identityClient, controllerClient]) client.close();
    },
  };
}
