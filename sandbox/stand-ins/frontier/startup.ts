/** How both of Frontier's binaries start: one config file, variables that swap its ports, and three endpoints. */
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { Server } from "node:net";
import { parseArgs } from "node:util";
import { parse } from "yaml";

export interface Listen {
  network?: string;
  addr?: string;
}

export interface CommonConfig {
  observability?: { addr?: string };
}

/** Like the real binaries, it exits with 0 after a failed start. */
export function run(start: (config: never) => Promise<void>): void {
  const load = (): never => {
    const { config = "" } = parseArgs({ options: { config: { type: "string" } } }).values;
    return parse(readFileSync(config, "utf8")) as never;
  };
  Promise.resolve().then(load).then(start).catch(quit);
}

function quit(error: unknown): never {
  console.error(`stand-in stops: ${error instanceof Error ? error.message : String(error)}`);
  process.exit(0);
}

/** `port` replaces that of the configured address, which must be there all the same. */
export async function listen(server: Server, name: string, config: Listen | undefined, port?: string): Promise<void> {
  const [, host, configured] = /^(.*):(\d+)$/.exec(config?.addr ?? "") ?? [];
  if (config?.network !== "tcp" || !host) throw new Error(`${name}.listen needs network tcp and an addr`);
  await once(server.listen(Number(port ?? configured), host), "listening");
  console.log(`${name} listens on ${host}:${port ?? configured ?? ""}`);
}

export function serveObservability(
  { observability }: CommonConfig,
  port: number,
  isReady: () => Promise<boolean>,
): Promise<void> {
  const server = createServer(({ url }, response) => {
    if (url === "/healthz") response.end("ok");
    else if (url === "/readyz") void isReady().then((ready) => response.writeHead(ready ? 200 : 503).end());
    else if (url === "/metrics") response.end(`process_resident_memory_bytes ${process.memoryUsage.rss()}\n`);
    else response.writeHead(404).end();
  });
  return listen(server, "observability", { network: "tcp", addr: observability?.addr ?? `0.0.0.0:${port}` });
}
