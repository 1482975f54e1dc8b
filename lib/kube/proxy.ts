/** Reaches a cluster through `kubectl proxy`, so that every login that kubectl accepts works, as the same user. */
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import type { RequestOptions } from "node:http";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Connection } from "./client.ts";

export interface Login {
  /** The kubeconfig context. It may be left out only with `kubeconfig`, whose current context is then used. */
  context?: string;
  /** The text of a kubeconfig to use instead of the user's own. */
  kubeconfig?: string;
}

export class NoKubectl extends Error {
  override message = "kubectl is not on the PATH. Install it: https://kubernetes.io/docs/tasks/tools/";
}

/** The proxy logs each try of a request that fails, and its caller reports the same once. */
const FAILED_REQUEST = /^E\d{4} .* Error while proxying request: .*\n/gm;

/** A script that kills the proxy and removes its folder when its input closes, as it does when this process ends. */
const WATCHDOG = 'read -r _; kill "$0"; rm -rf "$1"';

/**
 * Node cannot reach a Unix socket on Windows. There the proxy takes a loopback port, and serves only under a path that
 * nobody can guess. Windows itself ends it with this process.
 */
export function proxyTo(login: Login, overTcp = process.platform === "win32"): Connection {
  const prefix = overTcp ? `/${randomUUID()}` : "";
  let running: Promise<RequestOptions> | undefined;
  // Ctrl-C also ends the proxy, so the next request starts a new one: a command may still have to write its history.
  const forget = (): void => (running = undefined);
  return { server: `http://localhost${prefix}`, options: () => (running ??= start(login, prefix, forget)) };
}

function start({ context, kubeconfig }: Login, prefix: string, onEnd: () => void): Promise<RequestOptions> {
  const folder = mkdtempSync(join(tmpdir(), "face-proxy-"));
  const socketPath = join(folder, "api");
  const file = join(folder, "kubeconfig");
  const flags = [
    ...(context === undefined ? [] : [`--context=${context}`]),
    ...(kubeconfig === undefined ? [] : [`--kubeconfig=${file}`]),
    ...(prefix ? ["--port=0", `--api-prefix=${prefix}/`] : [`--unix-socket=${socketPath}`]),
  ];
  if (kubeconfig !== undefined) writeFileSync(file, kubeconfig, { mode: 0o600 });
  const proxy = spawn("kubectl", ["proxy", "--append-server-path", ...flags], {
    stdio: ["inherit", "pipe", "pipe"],
  });
  // A login's prompts come this way too.
  proxy.stderr.setEncoding("utf8").on("data", (text: string) => process.stderr.write(text.replace(FAILED_REQUEST, "")));
  const watchdog =
    process.platform === "win32" || proxy.pid === undefined
      ? undefined
      : spawn("sh", ["-c", WATCHDOG, String(proxy.pid), folder], {
          stdio: ["pipe", "ignore", "ignore"],
          detached: true,
        });
  watchdog?.unref();

  return new Promise((resolve, reject) => {
    const end = (error: Error): void => {
      watchdog?.kill();
      rmSync(folder, { recursive: true, force: true });
      onEnd();
      reject(error);
    };
    proxy.on("error", () => end(new NoKubectl()));
    proxy.on("exit", () => end(new Error("kubectl cannot use it, and has printed why")));
    proxy.stdout.setEncoding("utf8").on("data", (text: string) => {
      // For a context without a user, kubectl asks for a name here.
      if (!text.includes("Starting to serve on ")) return void process.stderr.write(text);
      rmSync(prefix ? folder : file, { recursive: true, force: true });
      for (const handle of [proxy, proxy.stdout as Socket, proxy.stderr as Socket]) handle.unref();
      resolve(prefix ? { hostname: "127.0.0.1", port: /:(\d+)\s*$/.exec(text)?.[1] } : { socketPath });
    });
  });
}
