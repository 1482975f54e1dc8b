/** The controller's gRPC contract. The vendor publishes none, so this one is the project's own. */
import { defineService } from "../../lib/grpc/service.ts";

export const LIFECYCLE = defineService<"EnsureReady">(
  `syntax = "proto3";
  package runtime.lifecycle.v1;
  service LifecycleService { rpc EnsureReady(EnsureReadyRequest) returns (EnsureReadyResponse); }
  message EnsureReadyRequest { string tenant_id = 1; }
  message EnsureReadyResponse { string target = 1; }`,
  "runtime.lifecycle.v1.LifecycleService",
);

export interface EnsureReadyRequest {
  tenantId: string;
}

export interface EnsureReadyResponse {
  /** `host:port` of the tenant's Service. */
  target: string;
}

/** The header that carries ROUTER_TOKEN. */
export const TOKEN_HEADER = "x-router-token";
