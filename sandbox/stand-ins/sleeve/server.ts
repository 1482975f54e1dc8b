import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, request, type Server, type ServerResponse } from "node:http";
import { extname, join } from "node:path";
import { pipeline } from "node:stream";

const BACKEND_PATH = /^\/(auth|api|webrtc)\//;
/** Such as /face.v1.ModelService/Generate. */
const GRPC_PATH = /^\/\w+(\.\w+)+\/\w+$/;

const CONTENT_TYPES: Partial<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".json": "application/json",
};

/** The sleeve: backend calls go to BACKEND_ADDR, and any other path is a file of WEB_DIR or else its index page. */
export function createSleeve(env: NodeJS.ProcessEnv): Server {
  const { BACKEND_ADDR = "http://face-control-plane:7100", WEB_DIR = "/web", STAND_IN_VERSION = "" } = env;
  if (!BACKEND_ADDR.startsWith("http://")) throw new Error(`BACKEND_ADDR must start with http://: ${BACKEND_ADDR}`);
  const backend = new URL(BACKEND_ADDR);

  return createServer((incoming, response) => {
    const [path = "/"] = (incoming.url ?? "/").split("?");
    const isGrpcWeb = incoming.headers["content-type"]?.startsWith("application/grpc-web") ?? false;
    response.setHeader("x-stand-in-version", STAND_IN_VERSION);
    if (isGrpcWeb || BACKEND_PATH.test(path) || GRPC_PATH.test(path)) forward(backend, incoming, response);
    else serveFile(WEB_DIR, path, response).catch(() => response.writeHead(404).end("WEB_DIR has no index.html\n"));
  });
}

function forward(backend: URL, incoming: IncomingMessage, response: ServerResponse): void {
  const { method, url: path } = incoming;
  // A connection for each request: a pooled one might lead to a pod that is gone.
  const headers = { ...incoming.headers, connection: "close" };
  const outgoing = request(backend, { method, path, headers, agent: false }, (reply) => {
    const { connection, ...endToEnd } = reply.headers;
    pipeline(reply, response.writeHead(reply.statusCode ?? 502, endToEnd), () => outgoing.destroy());
  });
  outgoing.on("error", (error) => {
    if (response.headersSent) response.destroy();
    else response.writeHead(502).end(`backend unreachable: ${error.message}\n`);
  });
  response.on("close", () => outgoing.destroy());
  incoming.pipe(outgoing);
}

async function serveFile(webDir: string, path: string, response: ServerResponse): Promise<void> {
  const read = async (name: string): Promise<void> => {
    const file = join(webDir, join("/", decodeURIComponent(name))); // the inner join drops any leading ".."
    const body = await readFile(file);
    response.writeHead(200, { "content-type": CONTENT_TYPES[extname(file)] ?? "application/octet-stream" }).end(body);
  };
  await read(path).catch(() => read("index.html"));
}
