/** A TCP proxy with mesh mTLS on one side or both. It reads nothing of what passes, so HTTP/2 and gRPC pass too. */
import { connect, createServer, type Server, type Socket } from "node:net";
import * as tls from "node:tls";
import type { Identity } from "../../lib/pki/certificates.ts";

export const MODES = {
  /** mTLS in, plain out. */
  terminate: { secureIn: true, secureOut: false },
  /** Plain in, mTLS out. */
  originate: { secureIn: false, secureOut: true },
  bridge: { secureIn: true, secureOut: true },
} as const;

export interface ProxyOptions {
  mode: keyof typeof MODES;
  upstream: { host: string; port: number };
  ca: string;
  leaf: Identity;
  onError: (side: "client" | "upstream", error: Error) => void;
}

export interface Proxy {
  server: Server;
  /** New connections use the new leaf. Open ones are not touched. */
  renew: (leaf: Identity) => void;
}

const SOCKET = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 };
const HANDSHAKE_MS = 10_000;

export function createProxy({ mode, upstream, ca, leaf: first, onError }: ProxyOptions): Proxy {
  const { secureIn, secureOut } = MODES[mode];
  const contextOf = (leaf: Identity): tls.SecureContextOptions => ({ ...leaf, ca, minVersion: "TLSv1.3" });
  let secureContext = tls.createSecureContext(contextOf(first));

  const relay = (client: Socket): void => {
    const protocol =
      client instanceof tls.TLSSocket && client.alpnProtocol ? { ALPNProtocols: [client.alpnProtocol] } : {};
    // A mesh peer is whoever chains to the CA; no name is checked.
    const secure = { ...SOCKET, ...upstream, ...protocol, secureContext, checkServerIdentity: () => undefined };
    const target = secureOut ? tls.connect(secure) : connect({ ...SOCKET, ...upstream });
    target.on("error", (error: Error) => {
      onError("upstream", error);
      client.destroy();
    });
    client.on("error", () => target.destroy());
    client.pipe(target).pipe(client);
  };

  const server = secureIn
    ? tls
        .createServer(
          {
            ...SOCKET,
            ...contextOf(first),
            requestCert: true,
            handshakeTimeout: HANDSHAKE_MS,
            ALPNProtocols: ["h2", "http/1.1"],
          },
          relay,
        )
        .on("tlsClientError", (error, socket) => {
          onError("client", error);
          socket.destroy();
        })
    : createServer(SOCKET, relay);
  return {
    server,
    renew(leaf) {
      secureContext = tls.createSecureContext(contextOf(leaf));
      if (server instanceof tls.Server) server.setSecureContext(contextOf(leaf));
    },
  };
}
