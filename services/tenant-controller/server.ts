/** `EnsureReady` over gRPC, for routers only. */
import { createHash, timingSafeEqual } from "node:crypto";
import * as grpc from "@grpc/grpc-js";
import { StatusError } from "../../lib/grpc/service.ts";
import { messageOf, type Log } from "../../lib/process/log.ts";
import type { Telemetry } from "../../lib/telemetry/otlp.ts";
import { parseTenantId } from "../../model/tenant-runtime/tenant.ts";
import type { ControllerSettings } from "../../model/tenant-runtime/variables.ts";
import { LIFECYCLE, TOKEN_HEADER, type EnsureReadyRequest, type EnsureReadyResponse } from "./api.ts";
import type { Lifecycle } from "./lifecycle.ts";

export interface ServerParts {
  lifecycle: Pick<Lifecycle, "ensureReady">;
  settings: Pick<ControllerSettings, "token" | "wakeTimeoutMs">;
  log: Log;
  observe: (code: grpc.status, seconds: number) => void;
  telemetry?: Telemetry;
}

type Call = grpc.ServerUnaryCall<EnsureReadyRequest, EnsureReadyResponse>;

/** The wait ends this long before the caller's deadline, so that the reason still reaches it. */
const ANSWER_MS = 1000;

const hashOf = (text: string): Buffer => createHash("sha256").update(text).digest();

export function createLifecycleServer({ lifecycle, settings, log, observe, telemetry }: ServerParts): grpc.Server {
  const expected = hashOf(settings.token);

  async function ensureReady(call: Call): Promise<EnsureReadyResponse> {
    if (!timingSafeEqual(hashOf(String(call.metadata.get(TOKEN_HEADER)[0] ?? "")), expected))
      throw new StatusError(grpc.status.UNAUTHENTICATED, "Only a router may call the controller.");
    const id = parseTenantId(call.request.tenantId);
    if (!id) throw new StatusError(grpc.status.INVALID_ARGUMENT, "tenant_id must be a UUID.");

    const leftMs = Number(call.getDeadline()) - Date.now();
    const waitMs = Math.min(settings.wakeTimeoutMs, Math.max(leftMs / 2, leftMs - ANSWER_MS));
    const over = new AbortController();
    const timer = setTimeout(() => over.abort(), waitMs);
    call.once("cancelled", () => over.abort());
    try {
      return { target: await lifecycle.ensureReady(id, over.signal) };
    } catch (error) {
      log("warn", "a tenant is not ready", { tenant: id, error: messageOf(error) });
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  const server = new grpc.Server();
  server.addService(LIFECYCLE, {
    EnsureReady(call: Call, answer: grpc.sendUnaryData<EnsureReadyResponse>) {
      const started = performance.now();
      const trace = telemetry?.trace("EnsureReady", call.metadata.getMap());
      const end = (code: grpc.status): void => {
        observe(code, (performance.now() - started) / 1000);
        trace?.end({ "rpc.system": "grpc", "rpc.grpc.status_code": code }, code !== grpc.status.OK);
      };
      ensureReady(call).then(
        (response) => {
          end(grpc.status.OK);
          answer(null, response);
        },
        (error: unknown) => {
          const code = error instanceof StatusError ? error.code : grpc.status.UNAVAILABLE;
          end(code);
          answer({ code, details: messageOf(error) });
        },
      );
    },
  });
  return server;
}
