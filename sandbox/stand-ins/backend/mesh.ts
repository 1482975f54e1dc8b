import { X509Certificate } from "node:crypto";
import type { SecureContextOptions, Server } from "node:tls";
import { type Identity, issueLeaf } from "../../../lib/pki/certificates.ts";
import { type Env, secret } from "./settings.ts";

const LEAF = { commonName: "face-stand-in", days: 1 / 24 };
const RENEWAL_MS = 20 * 60_000;

/** A TLS server with these options admits mesh peers only. */
export const PEERS_ONLY = { requestCert: true, rejectUnauthorized: true };

/** This pod's mesh identity: a leaf that it signs for itself with the shared CA, and renews. */
export class Mesh {
  readonly #ca: Identity;
  readonly #servers: Server[] = [];
  #leaf: Identity;

  static async join(env: Env): Promise<Mesh> {
    const cert = secret(env, "MESH_CA_CERT");
    const key = secret(env, "MESH_CA_KEY");
    if (!cert || !key) throw new Error(`${cert ? "MESH_CA_KEY" : "MESH_CA_CERT"} is not set`);
    return new Mesh({ cert, key }, await issueLeaf({ cert, key }, LEAF));
  }

  private constructor(ca: Identity, leaf: Identity) {
    this.#ca = ca;
    this.#leaf = leaf;
    setInterval(() => void this.#renew(), RENEWAL_MS).unref();
  }

  /** For both ends of a connection. */
  get tls(): SecureContextOptions {
    return { ...this.#leaf, ca: this.#ca.cert, minVersion: "TLSv1.3" };
  }

  get healthy(): boolean {
    return Date.parse(new X509Certificate(this.#leaf.cert).validTo) > Date.now();
  }

  /** Gives `server` each new leaf. */
  keepCurrent<T extends Server>(server: T): T {
    this.#servers.push(server);
    return server;
  }

  async #renew(): Promise<void> {
    try {
      this.#leaf = await issueLeaf(this.#ca, LEAF);
      for (const server of this.#servers) server.setSecureContext(this.tls);
    } catch (error) {
      console.error(`mesh identity unavailable: ${(error as Error).message}`);
    }
  }
}
