import { once } from "node:events";
import { createServer as createHttpServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { createServer, type Server } from "node:net";
import { text } from "node:stream/consumers";
import { TLSSocket } from "node:tls";
import type { Backend } from "./boot.ts";
import { PEERS_ONLY } from "./mesh.ts";
import { route } from "./routes.ts";
import { setting } from "./settings.ts";

const TLS_HANDSHAKE = 0x16;

/** Serves plain HTTP and mesh mTLS on one port, told apart by a connection's first byte. */
export async function listen(backend: Backend, port: number): Promise<Server> {
  const respond = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const endpoint = `${request.method ?? ""} ${request.url?.split("?")[0] ?? ""}`;
    const fromMeshPeer = request.socket instanceof TLSSocket && request.socket.authorized;
    const [status, json] = await route(backend, endpoint, { body: await text(request), fromMeshPeer });
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(json));
  };
  const handle = (request: IncomingMessage, response: ServerResponse): void =>
    void respond(request, response).catch(() => response.destroy());
  const plain = createHttpServer(handle);
  const secure = backend.mesh.keepCurrent(createHttpsServer({ ...backend.mesh.tls, ...PEERS_ONLY }, handle));

  const server = createServer({ noDelay: true }, (socket) => {
    socket.on("error", () => socket.destroy());
    socket.once("data", (first: Buffer) => {
      socket.pause().unshift(first);
      (first[0] === TLS_HANDSHAKE ? secure : plain).emit("connection", socket);
      process.nextTick(() => socket.resume());
    });
  });
  await once(server.listen({ port, host: setting(backend.env, "FACE_BIND_HOST") }), "listening");
  return server;
}
