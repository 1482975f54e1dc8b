import { closeSync, openSync } from "node:fs";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import type { Cgroup } from "../host.mjs";
import type { NodeAddress } from "./addresses.ts";

/** What the supervisor and the node are started with, as one JSON argument. */
export interface Launch {
  readonly tools: string;
  readonly cni: string;
  readonly cgroups: readonly Cgroup[];
  readonly node: NodeAddress;
  /** Whether the cluster has a second node, and so must notice when one is lost. */
  readonly hasSecondNode: boolean;
}

/** An address inside the node. `host` is an IP address or a Service's DNS name. */
export interface Target {
  readonly host: string;
  readonly port: number;
}

/**
 * What callers ask of the supervisor. `expose` answers with a loopback port of the host, and `locate` with a
 * process that is in the node's namespaces.
 */
export type Request =
  | { readonly do: "expose"; readonly target: Target }
  | { readonly do: "locate" }
  | { readonly do: "await-boot" }
  | { readonly do: "restart-api-server"; readonly downMs: number };

export interface Reply {
  readonly port?: number;
  readonly pid?: number;
  readonly error?: string;
}

/** What the supervisor sends to the node: a request to answer under its id, or a connection to relay. */
export type NodeMessage = { readonly id: number; readonly request: Request } | { readonly relayTo: Target };

export const CONTROL_SOCKET = "control.sock";

/** Sends one request to the supervisor of `nodeDir`. Rejects if none runs. */
export async function ask(nodeDir: string, request: Request): Promise<Reply> {
  // A socket's path is limited to 107 bytes, so it is reached through a descriptor of its folder.
  const folder = openSync(nodeDir, "r");
  try {
    const answer = await text(connect(`/proc/self/fd/${folder}/${CONTROL_SOCKET}`).end(JSON.stringify(request)));
    const reply = (answer ? JSON.parse(answer) : { error: "the sandbox stopped" }) as Reply;
    if (reply.error !== undefined) throw new Error(reply.error);
    return reply;
  } finally {
    closeSync(folder);
  }
}
