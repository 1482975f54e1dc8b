/** The real API server behind a loopback proxy that can misbehave, and the real operator as a process that uses it. */
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, request, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { createCa, issueLeaf } from "../../../lib/pki/certificates.ts";
import { bundleOwnProgram } from "../../../lib/programs.ts";
import { command } from "../../support/command.ts";
import { freePort } from "../../../sandbox/ports.ts";
import { INFERENCE_URL } from "./by-hand.ts";
import type { Namespace } from "./namespace.ts";
import { sandbox } from "./sandbox.ts";

export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  isWrite: boolean;
  isWatch: boolean;
  /** Sends the request on. `relay` gets the answer; by default it goes back unchanged. */
  forward: (relay?: (answer: IncomingMessage) => void) => void;
}

export class FaultyApi {
  /** Decides the fate of each request. */
  handle: (exchange: Exchange) => void = passOn;
  /** The watches that are open, each with the stream that feeds it. */
  readonly watches = new Map<ServerResponse, IncomingMessage>();
  readonly #space: Namespace;
  readonly #directory = mkdtempSync(join(tmpdir(), "face-operator-"));
  readonly #operators = new Set<ReturnType<typeof command>>();
  #server!: Server;

  constructor(space: Namespace) {
    this.#space = space;
  }

  async start() {
    const config = new KubeConfig();
    config.loadFromFile(sandbox().kubeconfig);
    const { server, caData, caFile } = config.getCurrentCluster()!;
    const realCa = caData ? Buffer.from(caData, "base64") : readFileSync(caFile!);
    const ca = await createCa({ commonName: "proxy CA", days: 1 });
    writeFileSync(join(this.#directory, "ca.crt"), ca.cert);
    writeFileSync(join(this.#directory, "main.mjs"), bundleOwnProgram("operator/face"));
    await this.rotateToken();

    this.#server = createServer(
      await issueLeaf(ca, { commonName: "proxy", hosts: ["127.0.0.1"], days: 1 }),
      (incoming, response) => {
        const isWatch = incoming.url!.includes("watch=true");
        const sendBack = (answer: IncomingMessage) => {
          response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
          if (isWatch) this.watches.set(response, answer);
          answer.on("error", () => response.destroy()).pipe(response);
        };
        const forward = (relay = sendBack) => {
          const upstream = request(
            server + incoming.url,
            { method: incoming.method, headers: incoming.headers, ca: realCa },
            relay,
          );
          incoming.pipe(upstream).on("error", () => response.destroy());
          response.on("close", () => isWatch && (this.watches.delete(response), upstream.destroy()));
        };
        this.handle({ request: incoming, response, isWatch, isWrite: incoming.method !== "GET", forward });
      },
    );
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
  }

  /** Gives the operator a new token of its own ServiceAccount, as the kubelet does. */
  async rotateToken() {
    const token = (await this.#space.kubectl("create", "token", "face-operator")).trim();
    writeFileSync(join(this.#directory, "token"), token);
    return token;
  }

  async runOperator() {
    const port = await freePort();
    const env = {
      KUBERNETES_SERVICE_HOST: "127.0.0.1",
      KUBERNETES_SERVICE_PORT: String((this.#server.address() as AddressInfo).port),
      SERVICE_ACCOUNT_DIR: this.#directory,
      POD_NAMESPACE: this.#space.name,
      WATCH_SECONDS: "2",
      HEALTH_HOST: "127.0.0.1",
      HEALTH_PORT: String(port),
      INFERENCE_REMOTE_URL: INFERENCE_URL,
      CORE_IMAGE_PULL_POLICY: "IfNotPresent",
    };
    const running = command(process.execPath, [join(this.#directory, "main.mjs")], { env });
    this.#operators.add(running);
    const probeStatus = async (path: string) => (await fetch(`http://127.0.0.1:${port}${path}`)).status;
    return { ended: running, child: running.child, soFar: running.soFar, probeStatus };
  }

  async reset() {
    for (const { child } of this.#operators) child.kill("SIGKILL");
    await Promise.all(this.#operators);
    this.#operators.clear();
    this.#server.closeAllConnections();
    this.handle = passOn;
  }

  async stop() {
    await this.reset();
    this.#server.close();
    rmSync(this.#directory, { recursive: true });
  }
}

export function passOn({ forward }: Exchange) {
  forward();
}

export function refuse({ request, response }: Exchange, status: number, headers = {}) {
  request.resume();
  response.writeHead(status, headers).end(JSON.stringify({ kind: "Status", code: status, message: "injected" }));
}
