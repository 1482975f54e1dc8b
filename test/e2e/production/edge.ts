import { it } from "mocha";
import assert from "node:assert/strict";
import type { Stack } from "../harness/stack.ts";
import { EDGE_HOST, throughTraefik } from "../harness/traefik.ts";

export const EDGE = { ...EDGE_HOST, ingressClassName: "traefik" };

export function edge(stack: Stack) {
  it("is served by Traefik with the Secret's certificate, and for its host only", async () => {
    await stack.apply({
      apiVersion: "networking.k8s.io/v1",
      kind: "IngressClass",
      metadata: { name: EDGE.ingressClassName },
      spec: { controller: "traefik.io/ingress-controller" },
    });
    await throughTraefik(stack, ["--providers.kubernetesingress", "--entrypoints.websecure.http.tls"], async (call) => {
      assert.equal(JSON.parse((await call("POST", "/api/fetch")).text).runnerId, "face-runner-etl");
      assert.equal((await call("GET", "/", { host: "other.test" })).status, 404);
    });
  });
}
