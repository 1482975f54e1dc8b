import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { CONTEXT } from "./addresses.ts";

/** The administrator's access to the API server, by default on a loopback port of the host or of the first node. */
export class Admin {
  readonly #server: string;
  readonly #ca: Buffer;
  readonly #token: string;

  constructor(nodeDir: string, port: number, host = "127.0.0.1") {
    this.#server = `https://${host}:${port}`;
    this.#ca = readFileSync(join(nodeDir, "pki", "ca.crt"));
    this.#token = readFileSync(join(nodeDir, "pki", "token"), "utf8");
  }

  kubeconfig(): string {
    const cluster = { server: this.#server, "certificate-authority-data": this.#ca.toString("base64") };
    const config = {
      apiVersion: "v1",
      kind: "Config",
      "current-context": CONTEXT,
      clusters: [{ name: CONTEXT, cluster }],
      users: [{ name: CONTEXT, user: { token: this.#token } }],
      contexts: [{ name: CONTEXT, context: { cluster: CONTEXT, user: CONTEXT } }],
    };
    return `${JSON.stringify(config, undefined, 2)}\n`;
  }

  async get<T>(path: string): Promise<T> {
    return JSON.parse(await this.send("GET", path)) as T;
  }

  /** Gives the reply's body, or rejects unless its status is a success or `tolerated`. A PATCH is a strategic merge. */
  async send(method: string, path: string, body?: object, tolerated?: number): Promise<string> {
    const headers = {
      authorization: `Bearer ${this.#token}`,
      "content-type": method === "PATCH" ? "application/strategic-merge-patch+json" : "application/json",
    };
    const options = { method, headers, ca: this.#ca, agent: false, signal: AbortSignal.timeout(30_000) };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(this.#server + path, options, resolve)
        .on("error", reject)
        .end(body && JSON.stringify(body));
    });
    const status = response.statusCode ?? 0;
    const reply = await text(response);
    if (status >= 300 && status !== tolerated) throw new Error(`${method} ${path} answered ${status}: ${reply}`);
    return reply;
  }
}
