/** A TCP proxy with mesh mTLS on one side or both. It reads nothing of what passes, so HTTP/2 and gRPC pass too. */
import { connect, createServer, type Server, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import * as tls from "node:tls";
import type { Identity } from "../../lib/pki/certificates.ts";

export const MODES = {
  /** It accepts mTLS, and forwards plain TCP. */
  terminate: { secureIn: true, secureOut: false },
  /** It accepts plain TCP, and forwards mTLS. */
  originate: { secureIn: false, secureOut: true },
  bridge: { secureIn: true, secureOut: true },
} as const;

export interface ProxyOptions {
  mode: keyof typeof MODES;
  upstream: { host: string; port: number };
  ca: string;
  leaf: Identity;
  /** How long a client waits for an upstream that takes no connections, as between two of its pods. */
  waitMs: number;
  onError: (side: "client" | "upstream", error: Error) => void;
}

export interface Proxy {
  server: Server;
  /** New connections use the new leaf. Open ones are not touched. */
  renew: (leaf: Identity) => void;
}

const SOCKET = { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 30_000 };
const HANDSHAKE_MS = 10_000;
/** An attempt to connect to a pod that is gone is never answered, and TCP's retries go to the same pod. */
const CONNECT_MS = 1000;
const RETRY_MS = 200;

/** Waits for the connection. Its error has `isGap` if nothing listened, so that another try may succeed. */
function established(target: Socket): Promise<Socket> {
  return new Promise((resolve, reject) => {
    let isConnected = false;
    let timer = undefined as NodeJS.Timeout | undefined;
    const giveUp = (): void => {
      if (!isConnected) target.destroy(new Error("the connection timed out"));
    };
    target
      .once("connectionAttempt", () => (timer = setTimeout(giveUp, CONNECT_MS)))
      .once("connect", () => (isConnected = true))
      .once(target instanceof tls.TLSSocket ? "secureConnect" : "connect", () => resolve(target))
      .once("close", () => clearTimeout(timer))
      .on("error", (error: NodeJS.ErrnoException) =>
        reject(Object.assign(error, { isGap: !isConnected || error.code === "ECONNRESET" })),
      );
  });
}

export function createProxy({ mode, upstream, ca, leaf: first, waitMs, onError }: ProxyOptions): Proxy {
  const { secureIn, secureOut } = MODES[mode];
  const contextOf = (leaf: Identity): tls.SecureContextOptions => ({ ...leaf, ca, minVersion: "TLSv1.3" });
  let secureContext = tls.createSecureContext(contextOf(first));

  const relay = (client: Socket): void => {
    const protocol =
      client instanceof tls.TLSSocket && client.alpnProtocol ? { ALPNProtocols: [client.alpnProtocol] } : {};
    // A mesh peer is whoever chains to the CA; no name is checked.
    const secure = { ...SOCKET, ...upstream, ...protocol, secureContext, checkServerIdentity: () => undefined };
    const deadline = Date.now() + waitMs;
    const dial = (): Promise<Socket> =>
      established(secureOut ? tls.connect(secure) : connect({ ...SOCKET, ...upstream })).catch((error: unknown) => {
        if (!(error as { isGap: boolean }).isGap || client.destroyed || Date.now() >= deadline) throw error;
        return sleep(RETRY_MS).then(dial);
      });
    const fail = (error: unknown): void => {
      onError("upstream", error as Error);
      client.destroy();
    };
    client.on("error", () => client.destroy());
    dial().then((target) => {
      if (client.destroyed) return void target.destroy();
      client.on("error", () => target.destroy());
      client.pipe(target.on("error", fail)).pipe(client);
    }, fail);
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
