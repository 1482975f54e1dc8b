// A stand-in for Frontier 1.2.5. It keeps the container's contract; its protocols are lines of text, not Frontier's.
import { once } from "node:events";
import { connect } from "node:net";
import { hostname } from "node:os";
import { createEchoServer, type Tls } from "./listener.ts";
import { listen, run, serveObservability, type CommonConfig, type Listen } from "./startup.ts";

type Bound = { listen?: Listen & { tls?: Tls } } | undefined;
type Config = CommonConfig & { servicebound: Bound; edgebound: Bound };

const REDIAL_MS = 1000;
const { env } = process;
const id = `frontier-${env.NODE_NAME ?? hostname()}`;

/** The first registration must succeed. After that, a link that breaks is made again. */
async function register(address: string): Promise<void> {
  const { hostname: host, port } = new URL(`tcp://${address}`);
  const link = connect({ host, port: Number(port) });
  link.write(id);
  const [answer] = (await Promise.race([once(link, "data"), once(link, "end")])) as [Buffer?];
  if (answer?.toString() !== "registered") throw new Error(`Frontlas refuses ${id}: ${String(answer)}`);
  console.log(`registered as ${id}`);
  const redial = (): void => void setTimeout(() => void register(address).catch(redial), REDIAL_MS);
  link.on("error", () => link.destroy()).on("close", redial);
}

function drain(): void {
  const seconds = /^\d+$/.test(env.FRONTIER_DRAIN_SECONDS ?? "") ? Number(env.FRONTIER_DRAIN_SECONDS) : 30;
  console.log(`draining for ${seconds} s`);
  setTimeout(() => {
    console.log("closed");
    process.exit(0);
  }, seconds * 1000);
}

run(async (config: Config) => {
  if (env.FRONTLAS_ADDR) await register(env.FRONTLAS_ADDR);
  const ports = { servicebound: env.FRONTIER_SERVICEBOUND_PORT, edgebound: env.FRONTIER_EDGEBOUND_PORT };
  for (const name of ["edgebound", "servicebound"] as const) {
    const configured = config[name]?.listen;
    await listen(
      createEchoServer(`${id} version ${env.STAND_IN_VERSION ?? "1"}`, configured?.tls),
      name,
      configured,
      ports[name],
    );
  }
  await serveObservability(config, 9091, () => Promise.resolve(true));
  process.once("SIGTERM", drain);
});
