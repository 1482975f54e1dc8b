import { readFileSync } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import { createSecureContext, createServer as createTlsServer, type SecureContextOptions } from "node:tls";

export interface Tls {
  enable?: boolean;
  mtls?: boolean;
  certs?: { cert: string; key: string }[];
  ca_certs?: string[];
}

/** Answers each line with itself, after `prefix`. Only `tls` decides on TLS: a mounted certificate does not. */
export function createEchoServer(prefix: string, tls: Tls = {}): Server {
  const echo = (socket: Socket): void => {
    socket.on("error", () => socket.destroy()).on("data", (line) => socket.write(`${prefix} ${line.toString()}`));
  };
  if (!tls.enable) return createServer(echo);
  const [pair] = (tls.certs ?? []).flatMap(loadPair);
  const ca = (tls.mtls ? (tls.ca_certs ?? []) : []).map((file) => readFileSync(file));
  return createTlsServer({ ...pair, ca, minVersion: "TLSv1.2", requestCert: tls.mtls }, echo);
}

function loadPair(files: { cert: string; key: string }): SecureContextOptions[] {
  try {
    const pair = { cert: readFileSync(files.cert), key: readFileSync(files.key) };
    createSecureContext(pair);
    return [pair];
  } catch {
    console.error(`skipping ${files.cert}, which does not load`);
    return [];
  }
}
