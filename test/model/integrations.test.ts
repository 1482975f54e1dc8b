import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { Certificate } from "@kubernetes-models/cert-manager/cert-manager.io/v1/Certificate";
import { ExternalSecret } from "@kubernetes-models/external-secrets/external-secrets.io/v1/ExternalSecret";
import { Gateway } from "@kubernetes-models/gateway-api/gateway.networking.k8s.io/v1/Gateway";
import { HTTPRoute } from "@kubernetes-models/gateway-api/gateway.networking.k8s.io/v1/HTTPRoute";
import { PodMonitor } from "@kubernetes-models/prometheus-operator/monitoring.coreos.com/v1/PodMonitor";
import { PrometheusRule } from "@kubernetes-models/prometheus-operator/monitoring.coreos.com/v1/PrometheusRule";
import { ServiceMonitor } from "@kubernetes-models/prometheus-operator/monitoring.coreos.com/v1/ServiceMonitor";
import { envOf, findingsOf, objectIn, planOf, podIn } from "../support/plans.ts";

const MODELS = { Certificate, ExternalSecret, Gateway, HTTPRoute, PodMonitor, PrometheusRule, ServiceMonitor };
const host = "*.face.example.com";
const SHARED = { name: "public", namespace: "edge", listener: "https", requestTimeout: "0s" };
const secretStoreRef = { name: "vault", kind: "ClusterSecretStore" };
const data = (...keys: string[]) =>
  keys.map((secretKey) => ({ secretKey, remoteRef: { key: "face", property: secretKey } }));

describe("the objects for what a company already runs", () => {
  it("fit their projects' own schemas", () => {
    const plans = [
      planOf("dev", {
        edge: { host, tlsSecret: "tls", certificate: { issuer: "acme" }, gateway: { className: "envoy" } },
        externalSecrets: {
          a: { secretStoreRef, data: data("b"), dataFrom: [{ extract: { key: "c" } }], refreshInterval: "1h" },
        },
        monitoring: {},
        frontier: { serviceMonitor: {} },
      }),
      planOf("dev", { edge: { host, gateway: SHARED } }),
      planOf("dev", { edge: { host, gateway: { className: "envoy" } } }),
    ];
    const objects = plans.flatMap((plan) =>
      plan.declared.flatMap(({ object }) => (object.kind in MODELS ? object : [])),
    );
    for (const object of objects) new MODELS[object.kind](object).validate();
    assert.deepEqual(new Set(objects.map(({ kind }) => kind)), new Set(Object.keys(MODELS)));
    const route = objectIn(plans[1]!, "HTTPRoute/face-frontend");
    assert.throws(() => new HTTPRoute({ ...route, spec: { ...route.spec, hostnames: ["a b"] } }).validate());
  });

  it("send gRPC-web to the control plane only where the gateway can reach it", () => {
    const backendsOf = (settings: object) =>
      objectIn(planOf("dev", { edge: { host, gateway: SHARED }, ...settings }), "HTTPRoute/face-frontend")
        .spec.rules.map(({ backendRefs: [{ name, port }] }) => `${name}:${port}`)
        .join();
    const both = "face-control-plane:7100,face-frontend:80";
    assert.deepEqual(
      [
        {},
        { networkPolicies: { edge: [{ podSelector: {} }] } },
        { networkPolicies: {} },
        { controlPlane: { ambassador: { enabled: true } } },
      ].map(backendsOf),
      [both, both, "face-frontend:80", "face-frontend:80"],
    );
  });

  it("count an external Secret as there, with the keys that it names", () => {
    const said = (settings: object) =>
      findingsOf(
        planOf("dev", { existingSecrets: [], externalSecrets: { "core-mesh-ca": { secretStoreRef, ...settings } } }),
      )
        .map(({ message }) => message)
        .join();
    assert.equal(said({ data: data("MESH_CA_CERT", "MESH_CA_KEY") }), "");
    assert.equal(said({ dataFrom: [{ extract: { key: "ca" } }] }), "");
    assert.match(said({ data: data("MESH_CA_CERT") }), /lacks the key MESH_CA_KEY/);
  });

  it("give the control plane all that single sign-on needs, and a way to its issuer", () => {
    const sso = {
      issuer: "https://id.example.com:8443/",
      clientId: "a$b",
      allowedEmails: ["a@x.test", "b@x.test"],
      passwords: false,
    };
    const plan = planOf("prod", { sso });
    const { OIDC_ISSUER, OIDC_CLIENT_ID, AUTH_ALLOWED_EMAILS, AUTH_GOOGLE_ONLY } = envOf(
      podIn(plan, "face-control-plane").containers[0],
    );
    assert.deepEqual(
      [OIDC_ISSUER, OIDC_CLIENT_ID, AUTH_ALLOWED_EMAILS, AUTH_GOOGLE_ONLY],
      [sso.issuer, "a$$b", "a@x.test,b@x.test", "true"],
    );
    assert.match(JSON.stringify(objectIn(plan, "NetworkPolicy/face-control-plane").spec.egress), /"port":8443/);
  });
});
