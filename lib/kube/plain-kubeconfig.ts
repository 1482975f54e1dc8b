/** Reads the simplest kubeconfigs without the client library, which takes most of a second to load. */
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import * as z from "zod";
import type { Connection } from "./client.ts";

const pem = z.base64().transform((data) => Buffer.from(data, "base64"));

// Strict, so that a field which only the library understands leaves the whole job to it.
const plain = z.object({
  cluster: z.strictObject({ server: z.string().startsWith("https://"), "certificate-authority-data": pem }),
  user: z.union([
    z
      .strictObject({ token: z.string().min(1) })
      .transform(({ token }) => ({ headers: { Authorization: `Bearer ${token}` } })),
    z
      .strictObject({ "client-certificate-data": pem, "client-key-data": pem })
      .transform((user) => ({ cert: user["client-certificate-data"], key: user["client-key-data"] })),
  ]),
});

interface Kubeconfig {
  contexts: { name: string; context: { cluster: string; user: string } }[];
  clusters: { name: string; cluster: unknown }[];
  users: { name: string; user: unknown }[];
}

/** Undefined unless there is one file, and it holds the context's CA and its token or certificate itself. */
export function plainConnection(context: string): Connection | undefined {
  try {
    const text = readFileSync(process.env.KUBECONFIG || join(homedir(), ".kube", "config"), "utf8");
    const { contexts, clusters, users } = parse(text, { logLevel: "error" }) as Kubeconfig;
    const names = contexts.find(({ name }) => name === context)?.context;
    const { cluster, user } = plain.parse({
      cluster: clusters.find(({ name }) => name === names?.cluster)?.cluster,
      user: users.find(({ name }) => name === names?.user)?.user,
    });
    return { server: cluster.server, options: () => ({ ca: cluster["certificate-authority-data"], ...user }) };
  } catch {
    return undefined;
  }
}
