/** One HTTP/2 connection to each tenant that is in use. They are kept by tenant, never by name or address. */
import { once } from "node:events";
import * as http2 from "node:http2";
import { connect, type LookupFunction } from "node:net";
import type { KubeClient, KubeObject } from "../../lib/kube/client.ts";
import { SERVICES } from "../../lib/kube/types.ts";
import { tenantOf } from "../../model/tenant-runtime/tenant.ts";
import type { RouterSettings } from "../../model/tenant-runtime/variables.ts";
import type { Listing } from "../tenant-controller/directory.ts";
import { SharedWork } from "./shared-work.ts";

type Session = http2.ClientHttp2Session;
type Service = KubeObject & { spec: { clusterIPs?: string[] } };

export interface ConnectionParts {
  client: Pick<KubeClient, "get">;
  settings: Pick<RouterSettings, "namespace" | "dnsSuffix" | "tenantPort">;
  /** The default is the system's resolver. */
  lookup?: LookupFunction;
}

const CONNECT_MS = 3000;
/** gRPC servers hang up on frequent HTTP/2 pings, so TCP finds a dead peer instead. */
export const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 };
/** A session's memory limit in MB. Node's default of 10 resets streams when a few hundred readers are slow. */
export const SESSION_MEMORY = 64;

export class Connections {
  readonly #parts: ConnectionParts;
  readonly #sessions = new Map<string, Session>();
  readonly #dialling = new SharedWork<Session>();

  constructor(parts: ConnectionParts) {
    this.#parts = parts;
  }

  /** A session closes by itself when its pod says GOAWAY, as it does before it stops. */
  get(id: string): Session | undefined {
    const session = this.#sessions.get(id);
    return session && !session.closed && !session.destroyed ? session : undefined;
  }

  async open(listing: Listing): Promise<Session> {
    return this.get(listing.id) ?? this.#dialling.join(listing.id, () => this.#dial(listing));
  }

  /** Closes a tenant's connection, after the calls under way have ended. */
  retire(id: string): void {
    this.#sessions.get(id)?.close();
  }

  close(): void {
    for (const session of this.#sessions.values()) session.close();
  }

  /**
   * A name can pass to another tenant, and both DNS and the directory can lag. So once it is connected, and before it
   * sends any call, it asks the API server whether the address that it reached is that of this tenant's Service.
   */
  async #dial({ id, name }: Listing): Promise<Session> {
    const { client, settings, lookup } = this.#parts;
    const host = `${name}.${settings.dnsSuffix}`;
    const port = settings.tenantPort;
    const socket = connect({ host, port, lookup, ...SOCKET_OPTIONS });
    const options = { createConnection: () => socket, maxSessionMemory: SESSION_MEMORY };
    // Each stream is told of its session's failure, and answers its own caller.
    const session = http2.connect(`http://${host}:${port}`, options).on("error", () => undefined);
    try {
      await once(session, "remoteSettings", { signal: AbortSignal.timeout(CONNECT_MS) });
      const address = socket.remoteAddress ?? "";
      const service = await client.get<Service>({ ...SERVICES, namespace: settings.namespace }, name);
      if (!service || tenantOf(service.metadata)?.id !== id || !service.spec.clusterIPs?.includes(address))
        throw new Error(`${host} leads to ${address}, which is not this tenant's Service`);
    } catch (error) {
      session.destroy();
      socket.destroy();
      throw error;
    }
    this.#sessions.set(id, session);
    return session.once("close", () => this.#sessions.get(id) === session && this.#sessions.delete(id));
  }
}
