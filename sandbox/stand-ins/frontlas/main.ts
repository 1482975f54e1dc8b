// A stand-in for Frontlas 1.2.5. It keeps the container's contract, and registers Frontier's stand-ins in a real Redis.
import { createServer as createHttpServer } from "node:http";
import { createServer, type Socket } from "node:net";
import { listen, run, serveObservability, type CommonConfig, type Listen } from "../frontier/startup.ts";
import { redisFrom, type Redis } from "./redis.ts";

type Plane = { listen?: Listen } | undefined;
type Config = CommonConfig & { control_plane: Plane; frontier_plane: Plane };

const EXPIRY_SECONDS = 30;
const HEARTBEAT_MS = 20_000;
const { env } = process;
const ignore = (): void => undefined;

/** The keys of the Frontiers that are linked to this process. */
const alive = new Set<string>();

/**
 * A second Frontier with an id that is alive is refused. As in the original, a heartbeat only extends that mark, and
 * the record stays for good.
 */
async function register(id: string, link: Socket, redis: Redis): Promise<void> {
  const key = `frontlas:alive:frontiers:${id}`;
  const record = `frontlas:frontiers:${id}`;
  if ((await redis("SET", key, "1", "EX", `${EXPIRY_SECONDS}`, "NX")) !== "+OK") {
    link.end("the id is in use");
    return;
  }
  alive.add(key);
  const address = link.remoteAddress ?? "";
  const fields = { advertised_sb_addr: `${address}:30011`, advertised_eb_addr: `${address}:30012`, edge_count: "0" };
  await redis("HSET", record, ...Object.entries(fields).flat());
  const extend = async (): Promise<void> => {
    if ((await redis("EXPIRE", key, `${EXPIRY_SECONDS}`)) !== ":1") console.error(`expire failed for ${id}`);
  };
  const heartbeat = setInterval(() => void extend().catch(ignore), HEARTBEAT_MS);
  link.write("registered");
  link.on("close", () => {
    clearInterval(heartbeat);
    alive.delete(key);
    redis("DEL", key).catch(ignore);
  });
}

run(async (config: Config) => {
  const redis = redisFrom(env);
  await redis("PING");

  const frontierPlane = createServer((link) => {
    link.on("error", ignore).once("data", (id) => void register(id.toString(), link, redis).catch(() => link.end()));
  });
  // As in the original, this answer says nothing about Redis.
  const controlPlane = createHttpServer(({ url }, response) => {
    response.writeHead(url === "/cluster/v1/health" ? 200 : 404).end();
  });
  await listen(frontierPlane, "frontier_plane", config.frontier_plane?.listen, env.FRONTLAS_FRONTIERPLANE_PORT);
  await listen(controlPlane, "control_plane", config.control_plane?.listen, env.FRONTLAS_CONTROLPLANE_PORT);
  await serveObservability(config, 9092, () => redis("PING").then(Boolean, () => false));
  process.once("SIGTERM", () => {
    void Promise.allSettled([...alive].map((key) => redis("DEL", key))).then(() => process.exit(0));
  });
});
