/** Asks a pod over HTTP through its kubelet, which works where the API server itself cannot reach the pod's port. */
import { messageOf } from "../process/log.ts";
import { pathOf, type Connection } from "./client.ts";
import { PODS } from "./types.ts";

const TIMEOUT_MS = 10_000;

/** Each message starts with its channel, and the first of each channel only names the port. */
const CHANNEL = { data: 0, error: 1 };

/** A pod's answer. `unreached` means that the tunnel did not open, which says nothing about the pod. */
export type Answer = { status: number } | { failure: string } | { unreached: string };

export interface PodPort {
  namespace: string;
  pod: string;
  port: number;
}

export async function askPod(proxy: Connection, { namespace, pod, port }: PodPort, path: string): Promise<Answer> {
  const [{ WebSocket }, { socketPath, port: proxyPort }] = await Promise.all([import("ws"), proxy.options()]);
  const base = socketPath
    ? `ws+unix:${socketPath}:`
    : proxy.server.replace("localhost", `127.0.0.1:${proxyPort ?? ""}`);
  const url = base + pathOf({ ...PODS, namespace }, `${pod}/portforward`, { ports: port });
  const socket = new WebSocket(url, "v4.channel.k8s.io", { headers: { host: "localhost" } });

  const { promise: answered, resolve } = Promise.withResolvers<Answer>();
  const giveUp = (why: string): void => resolve(heard.size > 0 ? { failure: "no answer" } : { unreached: why });
  const timer = setTimeout(giveUp, TIMEOUT_MS, "it timed out");
  const heard = new Map<number | undefined, string>();
  socket.on("error", (error) => giveUp(messageOf(error))).on("close", () => giveUp("the tunnel closed"));
  socket.on("open", () => {
    const request = `GET ${path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n`;
    socket.send(Buffer.concat([Buffer.of(CHANNEL.data), Buffer.from(request)]));
  });
  socket.on("message", (message: Buffer) => {
    const [channel] = message;
    const text = (heard.get(channel) ?? "") + message.subarray(heard.has(channel) ? 1 : 3).toString();
    heard.set(channel, text);
    const status = /^HTTP\/\S+ (\d{3})/.exec(text)?.[1];
    if (channel === CHANNEL.error && text) resolve({ failure: text });
    else if (status) resolve({ status: Number(status) });
  });
  return answered.finally(() => {
    clearTimeout(timer);
    socket.terminate();
  });
}
