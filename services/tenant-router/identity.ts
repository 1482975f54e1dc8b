/** Turns a bearer token into claims, by asking `identity.v1.AuthService`. */
import { status } from "@grpc/grpc-js";
import { statusOf, type UnaryClient } from "../../lib/grpc/client.ts";
import { defineService, StatusError } from "../../lib/grpc/service.ts";
import { parseTenantId } from "../../model/tenant-runtime/tenant.ts";
import { SharedWork } from "./shared-work.ts";

/** This definition has only the fields that the router reads. */
const AUTH = defineService<"VerifyJWT" | "VerifyAPIKey">(
  `syntax = "proto3";
  package identity.v1;
  service AuthService {
    rpc VerifyJWT(VerifyJWTRequest) returns (Verified);
    rpc VerifyAPIKey(VerifyAPIKeyRequest) returns (Verified);
  }
  message VerifyJWTRequest { string token = 1; }
  message VerifyAPIKeyRequest { string api_key = 1; }
  message Verified { AuthContext ctx = 1; }
  message AuthContext { string user_id = 1; string org_id = 2; int32 role = 8; Timestamp expires_at = 9; }
  message Timestamp { int64 seconds = 1; }`,
  "identity.v1.AuthService",
);

interface Verified {
  ctx: { userId: string; orgId: string; role: number; expiresAt: { seconds: number } | null } | null;
}

export interface Claims {
  tenant: string;
  /** The headers that the tenant's pod gets. */
  headers: Record<string, string>;
  /** When identity was asked for the claims. */
  askedAt: number;
  /** When the cached claims expire. */
  until: number;
}

/** How long verified claims are cached, for new calls and for open ones. */
export const REMEMBER_MS = 30_000;
const MAX_REMEMBERED = 10_000;
const TIMEOUT_MS = 5000;

const ROLES = [undefined, "owner", "member"];
/** These statuses reject the token. Any other is a failure of identity, and says nothing of the token. */
const REJECTIONS = [status.UNAUTHENTICATED, status.PERMISSION_DENIED, status.INVALID_ARGUMENT, status.NOT_FOUND];

export class Identity {
  readonly #client: Pick<UnaryClient, "call">;
  readonly #now: () => number;
  /** The cached claims by `authorization` header, oldest first. */
  readonly #remembered = new Map<string, Claims>();
  readonly #asking = new SharedWork<Claims>();

  constructor(client: Pick<UnaryClient, "call">, now: () => number) {
    this.#client = client;
    this.#now = now;
  }

  /** The claims of a token that was verified a moment ago. */
  cachedClaims(authorization: string): Claims | undefined {
    const claims = this.#remembered.get(authorization);
    return claims && claims.until > this.#now() ? claims : undefined;
  }

  /** Asks identity, bypassing the cache. Its errors never repeat identity's text, which might quote the token. */
  verify(authorization: string): Promise<Claims> {
    return this.#asking.join(authorization, async () => {
      const claims = await this.#ask(authorization).catch((error: unknown) => {
        if (statusOf(error) !== status.UNAVAILABLE) this.#remembered.delete(authorization);
        throw error;
      });
      this.#remember(authorization, claims);
      return claims;
    });
  }

  async #ask(authorization: string): Promise<Claims> {
    const token = /^Bearer +([!-~]{1,8192})$/i.exec(authorization)?.[1];
    if (!token) throw new StatusError(status.UNAUTHENTICATED, "Send the header authorization: Bearer <token>.");
    const [method, request] = token.startsWith("pbk_")
      ? [AUTH.VerifyAPIKey, { apiKey: token }]
      : [AUTH.VerifyJWT, { token }];
    const askedAt = this.#now();
    const { ctx } = await this.#client.call<Verified>(method, request, TIMEOUT_MS).catch((error: unknown) => {
      const code = statusOf(error);
      if (REJECTIONS.includes(code)) throw new StatusError(status.UNAUTHENTICATED, "The token is not valid.");
      throw new StatusError(status.UNAVAILABLE, "The token cannot be verified now.", {
        cause: `identity: ${status[code]}`,
      });
    });
    const tenant = parseTenantId(ctx?.orgId);
    if (!ctx || !tenant) throw new StatusError(status.PERMISSION_DENIED, "The token belongs to no tenant.");

    const role = ROLES[ctx.role];
    const headers = {
      "x-tenant-id": tenant,
      "x-org-id": tenant,
      ...(/^[!-~]+$/.test(ctx.userId) && { "x-user-id": ctx.userId }),
      ...(role && { "x-roles": role }),
    };
    const expiry = ctx.expiresAt?.seconds ? ctx.expiresAt.seconds * 1000 : Infinity;
    return { tenant, headers, askedAt, until: Math.min(expiry, askedAt + REMEMBER_MS) };
  }

  #remember(authorization: string, claims: Claims): void {
    this.#remembered.delete(authorization);
    for (const [old, { until }] of this.#remembered) {
      if (until > this.#now() && this.#remembered.size < MAX_REMEMBERED) break;
      this.#remembered.delete(old);
    }
    this.#remembered.set(authorization, claims);
  }
}
