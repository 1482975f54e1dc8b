/** Takes each call from its first header to its tenant's pod. */
import type * as http2 from "node:http2";
import { status } from "@grpc/grpc-js";
import { StatusError } from "../../lib/grpc/service.ts";
import { messageOf, type Log } from "../../lib/process/log.ts";
import type { Telemetry } from "../../lib/telemetry/otlp.ts";
import type { Activity } from "./activity.ts";
import { Call, ignore } from "./call.ts";
import type { Controller } from "./controller.ts";
import { formatTimeout, headersForTenant, isGrpc, parseTimeout } from "./headers.ts";
import type { Claims, Identity } from "./identity.ts";
import type { RouterMetrics } from "./metrics.ts";
import type { OpenCalls } from "./open-calls.ts";
import type { Tenants } from "./tenants.ts";

export interface RouteParts {
  identity: Identity;
  openCalls: OpenCalls;
  controller: Controller;
  tenants: Tenants;
  activity: Activity;
  metrics: RouterMetrics;
  log: Log;
  telemetry?: Telemetry;
}

interface Target {
  claims: Claims;
  session: http2.ClientHttp2Session;
}

const MAX_TIMER_MS = 2 ** 31 - 1;

export function route(
  parts: RouteParts,
  stream: http2.ServerHttp2Stream,
  headers: http2.IncomingHttpHeaders,
  raw: readonly string[],
): void {
  const { identity, openCalls, tenants, activity, metrics, log, telemetry } = parts;
  stream.on("error", ignore);
  if (!isGrpc(headers)) {
    turnAway(stream);
    return;
  }

  const { ":path": method = "", authorization = "" } = headers;
  const call = new Call(stream);
  const trace = telemetry?.trace(method.slice(1), headers);
  let tenant: string | undefined;
  metrics.started();
  stream.on("close", () => {
    const { code } = call;
    openCalls.delete(call);
    if (tenant) activity.closed(tenant);
    metrics.ended(code);
    trace?.end({ "rpc.system": "grpc", "rpc.grpc.status_code": code, "tenant.id": tenant }, code > 0);
    log("debug", "call", { method, tenant, code });
  });

  const send = ({ claims, session }: Target, timeout?: object): void => {
    activity.opened((tenant = claims.tenant));
    const headers = (trace ?? timeout) ? { ...claims.headers, ...trace?.headers, ...timeout } : claims.headers;
    try {
      call.forward(session, headersForTenant(raw, headers));
    } catch {
      // The error is not logged, since it may quote a header.
      const isClosed = session.closed || session.destroyed;
      if (isClosed) call.refuse(status.UNAVAILABLE, "The tenant's pod is stopping.");
      else call.refuse(status.INTERNAL, "The call's headers cannot be passed on.");
    }
  };

  // This is the fast path: with a cached token and a connected tenant, nothing is awaited.
  const claims = identity.cachedClaims(authorization);
  const session = claims && tenants.warm(claims.tenant);
  if (claims && session) {
    openCalls.add(call, authorization, claims);
    send({ claims, session });
    return;
  }

  const started = performance.now();
  const timeoutMs = parseTimeout(headers["grpc-timeout"]);
  const over = new AbortController();
  const giveUp = (): void => {
    call.refuse(status.DEADLINE_EXCEEDED, "The deadline passed before the tenant's pod was ready.");
    over.abort();
  };
  const timer = setTimeout(giveUp, Math.min(timeoutMs ?? Infinity, MAX_TIMER_MS));
  stream.once("close", giveUp);
  findTarget(parts, call, authorization, over.signal, trace?.headers)
    .finally(() => {
      clearTimeout(timer);
      stream.off("close", giveUp);
      metrics.waited(performance.now() - started);
    })
    .then(
      (target) => {
        const leftMs = timeoutMs === undefined ? undefined : timeoutMs - (performance.now() - started);
        if (!call.isOver) send(target, leftMs === undefined ? undefined : { "grpc-timeout": formatTimeout(leftMs) });
      },
      (error: unknown) => {
        if (!over.signal.aborted) refuse(call, error, log);
      },
    );
}

async function findTarget(
  { identity, openCalls, controller, tenants }: RouteParts,
  call: Call,
  authorization: string,
  signal: AbortSignal,
  traceHeaders?: Record<string, string>,
): Promise<Target> {
  const cached = identity.cachedClaims(authorization);
  const claims = cached ?? (await identity.verify(authorization));
  // The token is checked from here on, since a wake can take longer than claims are cached.
  openCalls.add(call, authorization, claims);
  const wake = async (): Promise<void> => {
    // Cached claims are verified again, so that a revoked token or an outage of identity wakes no tenant.
    if (cached) await identity.verify(authorization);
    await controller.wake(claims.tenant, traceHeaders);
  };
  return { claims, session: await tenants.reach(claims.tenant, wake, signal) };
}

function refuse(call: Call, error: unknown, log: Log): void {
  const { code, message, cause } =
    error instanceof StatusError ? error : new StatusError(status.INTERNAL, "The router failed.", { cause: error });
  if (cause !== undefined) log("warn", "refused a call", { reason: message, error: messageOf(cause) });
  call.refuse(code, message);
}

function turnAway(stream: http2.ServerHttp2Stream): void {
  if (stream.closed || stream.destroyed) return;
  stream.respond({ ":status": 415, "content-type": "text/plain" });
  if (stream.writableEnded) stream.resume();
  else stream.resume().end("This port takes only gRPC calls.\n");
}
