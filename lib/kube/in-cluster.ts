import { readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { join } from "node:path";
import { requireEnv } from "../process/env.ts";
import type { Connection } from "./client.ts";

/** The connection of a pod's ServiceAccount. The kubelet rotates the token, so it is read for each request. */
export function inClusterConnection(): Connection {
  const host = requireEnv("KUBERNETES_SERVICE_HOST");
  const directory = process.env.SERVICE_ACCOUNT_DIR ?? "/var/run/secrets/kubernetes.io/serviceaccount";
  const read = (file: string): string => readFileSync(join(directory, file), "utf8");
  const ca = read("ca.crt");
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${requireEnv("KUBERNETES_SERVICE_PORT")}`,
    options: () => ({ ca, headers: { authorization: `Bearer ${read("token").trim()}` } }),
  };
}
