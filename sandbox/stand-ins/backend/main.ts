// A stand-in for FACE's /app/server: `serve [--port N]` or `ensure-bucket`.
import type { AddressInfo } from "node:net";
import { parseArgs } from "node:util";
import { ensureBuckets } from "./object-store.ts";

const STORE_WAIT_MS = 60_000;
const { env } = process;
let drainMs = 0;

async function serve(port: string): Promise<void> {
  // A careless build, for the tests of what hides secrets.
  if (env.STAND_IN_PRINTS_ENV) console.log(env, JSON.stringify(env), btoa(env.AUTH_JWT_SECRET ?? ""));
  // As FACE's stored triggers do, it calls out by itself, and goes on if nobody answers.
  if (env.STAND_IN_DIALS) {
    const call = fetch(`${env.STAND_IN_DIALS}/${env.POD_NAMESPACE ?? ""}`, { signal: AbortSignal.timeout(2000) });
    console.log(
      await call.then(
        () => "its call was answered",
        () => "its call was not answered",
      ),
    );
  }
  if (env.STAND_IN_VERSION === "crash") throw new Error("this build of the stand-in is broken on purpose");
  if (!/^\d+$/.test(port) || Number(port) > 65_535) throw new Error(`"${port}" is not a port number`);
  // Loaded late, so that ensure-bucket does not pay for the certificate library.
  const [{ boot }, { listen }] = await Promise.all([import("./boot.ts"), import("./listener.ts")]);
  const backend = await boot(env, console.log);
  const server = await listen(backend, Number(port));
  drainMs = Number(env.STAND_IN_DRAIN_MS ?? 0);
  const role = backend.isRunner ? "runner" : "control plane";
  console.log(`FACE stand-in (${role}) listening on ${(server.address() as AddressInfo).port}`);
}

// While it drains, it goes on serving and committing, as FACE does.
process.on("SIGTERM", () => setTimeout(() => process.exit(0), drainMs));

try {
  const { positionals, values } = parseArgs({ allowPositionals: true, options: { port: { type: "string" } } });
  const command = positionals.join(" ");
  if (command === "serve") await serve(values.port ?? env.PORT ?? "7000");
  else if (command === "ensure-bucket") await ensureBuckets(env, STORE_WAIT_MS, console.log);
  else throw new Error("usage: server serve [--port N] | server ensure-bucket");
} catch (error) {
  console.error(`fatal: ${(error as Error).message}`);
  process.exit(1);
}
