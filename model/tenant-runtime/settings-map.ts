/** A workload's variables, which reach it through a ConfigMap of its own name. */
import type { V1EnvFromSource } from "@kubernetes/client-node";
import type { Manifest } from "../kube/manifest.ts";
import { metadataOf, type Identity } from "../kube/objects.ts";
import { digestOf } from "../values/digest.ts";
import type { Values } from "./config.ts";

export interface SettingsMap {
  configMap: Manifest;
  envFrom: V1EnvFromSource[];
  /** The pod's annotations, which make it restart when a variable changes. */
  annotations: Record<string, string>;
}

/** It adds `settings` to the variables that every program has, and leaves out the undefined ones. */
export function buildSettingsMap(
  identity: Identity,
  values: Values,
  part: "server" | "controller" | "router",
  settings: Record<string, string | number | undefined>,
): SettingsMap {
  const { otlpEndpoint, otlpInsecure } = values.server.config;
  const variables = Object.entries<string | number | undefined>({
    LOG_LEVEL: values[part].config.logLevel,
    ENV: values[part].config.env,
    OTEL_EXPORTER_OTLP_ENDPOINT: otlpEndpoint,
    OTEL_EXPORTER_OTLP_INSECURE: otlpInsecure ? "true" : undefined,
    ...settings,
  });
  const data = Object.fromEntries(
    variables.filter(([, value]) => value !== undefined).map(([name, value]) => [name, String(value)]),
  );
  return {
    configMap: { apiVersion: "v1", kind: "ConfigMap", metadata: metadataOf(identity), data },
    envFrom: [{ configMapRef: { name: identity.name } }],
    annotations: { "runtime.paper-board.io/config": digestOf(data) },
  };
}
