/** The ambassador's process. Each change to its bundle needs a restart of the pods that have it, so it imports little. */
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { hostname } from "node:os";
import { issueLeaf, type Identity } from "../../lib/pki/certificates.ts";
import { integerEnv, requireEnv } from "../../lib/process/env.ts";
import { serveHealth } from "../../lib/process/health-server.ts";
import { log, messageOf } from "../../lib/process/log.ts";
import { createProxy, MODES } from "./proxy.ts";

async function main(): Promise<void> {
  const mode = (Object.keys(MODES) as (keyof typeof MODES)[]).find((name) => name === requireEnv("MODE"));
  if (!mode) throw new Error(`MODE must be one of ${Object.keys(MODES).join(", ")}.`);
  const ca = { cert: requireEnv("CA_CERT"), key: requireEnv("CA_KEY") };
  const lifeSeconds = integerEnv("LEAF_SECONDS", 3600);
  const issue = (): Promise<Identity> => issueLeaf(ca, { commonName: hostname(), days: lifeSeconds / 86_400 });

  let leaf = await issue();
  const { server, renew } = createProxy({
    mode,
    leaf,
    ca: ca.cert,
    upstream: { host: requireEnv("UPSTREAM_HOST"), port: integerEnv("UPSTREAM_PORT") },
    // In the other modes the upstream is in the same pod, so there is no later pod to wait for.
    waitMs: mode === "originate" ? integerEnv("WAIT_SECONDS", 60) * 1000 : 0,
    onError: (side, error) =>
      log("warn", side === "client" ? "refused a client" : "the upstream failed", { error: messageOf(error) }),
  });
  // The certificate is renewed at each third of its life, so that a failed renewal is tried again in time.
  setInterval(
    () => {
      issue().then(
        (next) => renew((leaf = next)),
        (error: unknown) => log("error", "could not renew the certificate", { error: messageOf(error) }),
      );
    },
    (lifeSeconds * 1000) / 3,
  );

  // Whoever reaches the plain side gets the pod's mesh identity, so that side listens only on loopback.
  const host = MODES[mode].secureIn ? process.env.LISTEN_HOST : "127.0.0.1";
  await once(server.listen({ host, port: integerEnv("LISTEN_PORT") }), "listening");
  process.on("SIGUSR2", () => {
    server.close();
    log("info", "the pod is stopping, and takes no new connections");
  });
  const isValid = (): boolean => Date.parse(new X509Certificate(leaf.cert).validTo) > Date.now();
  await serveHealth({
    port: integerEnv("HEALTH_PORT"),
    host: process.env.LISTEN_HOST,
    isLive: isValid,
    isReady: isValid,
  });
  log("info", "listening", { mode });
}

// A native sidecar gets SIGTERM only after the pod's main container has ended.
process.on("SIGTERM", () => process.exit(0));
main().catch((error: unknown) => {
  log("error", "the ambassador cannot start", { error: messageOf(error) });
  process.exit(1);
});
