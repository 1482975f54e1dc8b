/** Goes on checking the token of each call for as long as the call is open. */
import { isDeepStrictEqual } from "node:util";
import { status } from "@grpc/grpc-js";
import { StatusError } from "../../lib/grpc/service.ts";
import type { Log } from "../../lib/process/log.ts";
import type { Call } from "./call.ts";
import { REMEMBER_MS, type Claims, type Identity } from "./identity.ts";

/** While identity gives no answer, a call lasts until its last verification is this old. */
export const UNCONFIRMED_MS = 60_000;
const CHECK_EVERY_MS = 1000;

interface Pass {
  authorization: string;
  claims: Claims;
}

export class OpenCalls {
  readonly #identity: Identity;
  readonly #now: () => number;
  readonly #log: Log;
  readonly #passes = new Map<Call, Pass>();
  readonly #timer: NodeJS.Timeout;

  constructor(identity: Identity, now: () => number, log: Log) {
    this.#identity = identity;
    this.#now = now;
    this.#log = log;
    this.#timer = setInterval(() => {
      const due = now() - REMEMBER_MS;
      for (const [call, pass] of this.#passes) if (pass.claims.askedAt <= due) void this.#check(call, pass);
    }, CHECK_EVERY_MS);
  }

  add(call: Call, authorization: string, claims: Claims): void {
    if (!call.isOver) this.#passes.set(call, { authorization, claims });
  }

  delete(call: Call): void {
    this.#passes.delete(call);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** Verifies a call's token again. The calls of one token share one request to identity. */
  async #check(call: Call, pass: Pass): Promise<void> {
    try {
      const claims =
        this.#identity.cachedClaims(pass.authorization) ?? (await this.#identity.verify(pass.authorization));
      // Changed claims end the call, since the pod still trusts those that it got at the start.
      if (!isDeepStrictEqual(claims.headers, pass.claims.headers))
        throw new StatusError(status.UNAUTHENTICATED, "The token's claims have changed. Call again.");
      pass.claims = claims;
    } catch (error) {
      const { code, message } = error as StatusError;
      const isExcused = code === status.UNAVAILABLE && this.#now() - pass.claims.askedAt < UNCONFIRMED_MS;
      if (isExcused || !this.#passes.delete(call)) return;
      this.#log("warn", "ended an open call", { tenant: pass.claims.tenant, reason: message });
      call.end(code, message);
    }
  }
}
