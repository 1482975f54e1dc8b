import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { Registry } from "prom-client";

export interface HealthOptions {
  port: number;
  /** The address to listen on; every address by default. */
  host?: string;
  isLive: () => boolean;
  isReady: () => boolean;
  registry?: Registry;
  /** Further checks, by path. They may ask other programs, so they are not for probes. They never reject. */
  checks?: Record<string, () => Promise<boolean>>;
}

/** Serves `/healthz`, `/readyz` and, with a registry, `/metrics`. */
export async function serveHealth(options: HealthOptions): Promise<Server> {
  const { port, host, isLive, isReady, registry } = options;
  const checks = new Map<string, () => boolean | Promise<boolean>>(
    Object.entries({ ...options.checks, "/healthz": isLive, "/readyz": isReady }),
  );
  const server = createServer((request, response) => {
    const path = request.url?.split("?")[0] ?? "";
    const check = checks.get(path);
    if (check) void Promise.resolve(check()).then((passes) => response.writeHead(passes ? 200 : 503).end());
    else if (path !== "/metrics" || !registry) response.writeHead(404).end();
    else {
      registry.metrics().then(
        (body) => response.writeHead(200, { "content-type": registry.contentType }).end(body),
        () => response.writeHead(500).end(),
      );
    }
  });
  await once(server.listen({ port, host }), "listening");
  return server;
}
