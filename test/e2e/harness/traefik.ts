import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import { createCa, issueLeaf } from "../../../lib/pki/certificates.ts";
import { until } from "../../../sandbox/cluster/until.ts";
import { startOnNode } from "../../../sandbox/extras/node-network.ts";
import { ensureTraefik } from "../../../sandbox/extras/programs.ts";
import type { Stack } from "./stack.ts";

export const EDGE_HOST = { host: "face.test", tlsSecret: "face-tls" };

type Call = (
  method: string,
  path: string,
  headers?: object,
) => Promise<{ status: number; text: string; serialNumber: string }>;

async function putCertificate(stack: Stack) {
  const { host, tlsSecret } = EDGE_HOST;
  const ca = await createCa({ commonName: "edge", days: 1 });
  const { cert, key } = await issueLeaf(ca, { commonName: host, hosts: [host], days: 1 });
  await stack.putSecret(tlsSecret, { "tls.crt": cert, "tls.key": key });
  return ca;
}

/** Gives the stack's edge a real Traefik and, without an `issuer`, a certificate. It runs `body` once that serves. */
export async function throughTraefik(
  stack: Stack,
  flags: string[],
  body: (call: Call) => Promise<void>,
  issuer?: { cert: string },
) {
  const { host } = EDGE_HOST;
  const ca = issuer ?? (await putCertificate(stack));
  const common = ["--global.checknewversion=false", "--entrypoints.websecure.address=:443"];
  const traefik = await startOnNode(stack.cluster(), [await ensureTraefik(), ...common, ...flags]);
  const { port } = new URL(await stack.cluster().exposeAddress("127.0.0.1", 443));
  const call: Call = async (method, path, headers) => {
    const options = { host: "127.0.0.1", port, servername: host, ca: ca.cert, agent: false, timeout: 20_000 };
    const [response] = await once(
      request({ ...options, method, path, headers: { host, ...headers } }).end(),
      "response",
    );
    const { serialNumber } = response.socket.getPeerCertificate();
    return { status: response.statusCode, text: await text(response), serialNumber };
  };
  try {
    await until("Traefik", async () => (await call("GET", "/")).status === 200, 60_000).catch((error) =>
      assert.fail(`${error.message}\n${traefik.log()}`),
    );
    await body(call);
  } finally {
    await traefik.stop();
  }
}
