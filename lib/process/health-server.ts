import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { Registry } from "prom-client";

export interface HealthOptions {
  port: number;
  /** Every address by default. */
  host?: string;
  isLive: () => boolean;
  isReady: () => boolean;
  registry?: Registry;
}

/** Serves `/healthz`, `/readyz` and, with a registry, `/metrics`. */
export async function serveHealth({ port, host, isLive, isReady, registry }: HealthOptions): Promise<Server> {
  const checks = new Map([
    ["/healthz", isLive],
    ["/readyz", isReady],
  ]);
  const server = createServer((request, response) => {
    const path = request.url?.split("?")[0] ?? "";
    const check = checks.get(path);
    if (check) response.writeHead(check() ? 200 : 503).end();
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
