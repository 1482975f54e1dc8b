/** A stand-in for paper-board's runtime server: its `Invoke` and health contracts, with invented answers. */
import { setTimeout as sleep } from "node:timers/promises";
import * as grpc from "@grpc/grpc-js";
import { defineService } from "../../../lib/grpc/service.ts";

export const RUNTIME = defineService<"Invoke">(
  `syntax = "proto3";
  package runtime.v1;
  service RuntimeService { rpc Invoke(InvokeRequest) returns (stream InvokeEvent); }
  message InvokeRequest {
    string session_id = 1; string request_id = 2; string trace_id = 3; repeated PromptMessage messages = 4;
  }
  message PromptMessage { string role = 1; string content = 2; }
  message InvokeEvent { oneof event { TextChunk text_chunk = 1; TurnDone turn_done = 2; InvokeError error = 3; } }
  message TextChunk { string content = 1; }
  message TurnDone { int32 tokens_in = 1; int32 tokens_out = 2; }
  message InvokeError { string code = 1; string message = 2; }`,
  "runtime.v1.RuntimeService",
);

const HEALTH = defineService(
  `syntax = "proto3";
  package grpc.health.v1;
  service Health { rpc Check(HealthCheckRequest) returns (HealthCheckResponse); }
  message HealthCheckRequest { string service = 1; }
  message HealthCheckResponse { ServingStatus status = 1; }
  enum ServingStatus { UNKNOWN = 0; SERVING = 1; NOT_SERVING = 2; }`,
  "grpc.health.v1.Health",
);

type Invocation = grpc.ServerWritableStream<{ messages: { role: string; content: string }[] }, object>;

/**
 * It sends each message's content back as a chunk. The role `pause` waits that many milliseconds instead, and `fail`
 * ends the call with that status. Its first metadata says who it is and what it was told; a trailer counts the chunks.
 */
export function createRuntimeServer({ TENANT_ID = "", STAND_IN_VERSION = "" }: NodeJS.ProcessEnv): grpc.Server {
  async function invoke(call: Invocation): Promise<void> {
    const told = { ...call.metadata.getMap(), msLeft: Number(call.getDeadline()) - Date.now() };
    const about = JSON.stringify({ tenant: TENANT_ID, version: STAND_IN_VERSION, told });
    call.sendMetadata(grpc.Metadata.fromHttp2Headers({ "x-stand-in": about }));
    let chunks = 0;
    for (const { role, content } of call.request.messages) {
      if (call.cancelled) return;
      if (role === "fail") return void call.emit("error", { code: Number(content), details: "it was asked to fail" });
      if (role === "pause") await sleep(Number(content), undefined, { ref: false });
      else {
        call.write({ textChunk: { content } });
        chunks++;
      }
    }
    call.write({ turnDone: { tokensIn: call.request.messages.length, tokensOut: chunks } });
    call.end(grpc.Metadata.fromHttp2Headers({ "x-chunks": String(chunks) }));
  }

  const server = new grpc.Server();
  server.addService(RUNTIME, { Invoke: (call: Invocation) => void invoke(call) });
  server.addService(HEALTH, {
    Check: (_call: unknown, answer: grpc.sendUnaryData<object>) => answer(null, { status: "SERVING" }),
  });
  return server;
}
