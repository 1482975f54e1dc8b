/** A real gRPC client of the runtime's `Invoke`. */
import * as grpc from "@grpc/grpc-js";
import { RUNTIME } from "../../sandbox/stand-ins/runtime-server/service.ts";

export const tokenOf = (tenant: string) => `stand-in.${tenant}.alice`;
export const say = (content: string) => ({ role: "user", content });
export const pause = (ms: number) => ({ role: "pause", content: String(ms) });

export interface Invocation {
  token?: string;
  messages?: object[];
  headers?: Record<string, string | string[]>;
  timeoutMs?: number;
}

/** Calls over a connection of its own, and gives how the call ended, whatever its status. */
export function invoke(address: string, { token, messages = [say("hi")], headers, timeoutMs = 170_000 }: Invocation) {
  const options = { "grpc.use_local_subchannel_pool": 1, "grpc.enable_http_proxy": 0 };
  const client = new grpc.Client(address.replace("http://", ""), grpc.credentials.createInsecure(), options);
  const metadata = new grpc.Metadata();
  for (const [name, values] of Object.entries({ ...(token && { authorization: `Bearer ${token}` }), ...headers }))
    for (const value of [values].flat()) metadata.add(name, value);
  const { path, requestSerialize, responseDeserialize } = RUNTIME.Invoke;
  const call = client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, { messages }, metadata, {
    deadline: Date.now() + timeoutMs,
  });
  const chunks: string[] = [];
  let pod;
  call.on("metadata", (received) => (pod = JSON.parse(String(received.get("x-stand-in")[0] ?? "null"))));
  call.on("data", ({ textChunk }) => textChunk && chunks.push(textChunk.content)).on("error", () => {});
  const status = new Promise<grpc.StatusObject>((resolve) => call.on("status", resolve));
  const ended = Promise.all([status, new Promise((resolve) => call.on("end", resolve).on("error", resolve))]).then(
    ([{ code, details, metadata: trailers }]) => {
      client.close();
      return { status: grpc.status[code], details, chunks, pod, trailers: trailers.getMap() };
    },
  );
  return Object.assign(ended, { chunks, cancel: () => call.cancel() });
}
