/** The router's side of `EnsureReady`. */
import { status } from "@grpc/grpc-js";
import { statusOf, type UnaryClient } from "../../lib/grpc/client.ts";
import { StatusError } from "../../lib/grpc/service.ts";
import type { RouterSettings } from "../../model/tenant-runtime/variables.ts";
import { LIFECYCLE, TOKEN_HEADER } from "../tenant-controller/api.ts";
import { SharedWork } from "./shared-work.ts";

/** The router waits this much longer than the controller, so that the controller gives up first and says why. */
const GRACE_MS = 3000;

export class Controller {
  readonly #client: UnaryClient;
  readonly #settings: Pick<RouterSettings, "token" | "wakeTimeoutMs">;
  readonly #waking = new SharedWork<unknown>();

  constructor(client: UnaryClient, settings: Pick<RouterSettings, "token" | "wakeTimeoutMs">) {
    this.#client = client;
    this.#settings = settings;
  }

  /** The controller's errors name images and pods, so they go to the log as the cause, and not to the caller. */
  async wake(tenantId: string, traceHeaders?: Record<string, string>): Promise<void> {
    const timeoutMs = this.#settings.wakeTimeoutMs + GRACE_MS;
    try {
      await this.#waking.join(tenantId, () => this.#ensureReady(tenantId, timeoutMs, traceHeaders));
    } catch (cause) {
      const code = statusOf(cause);
      if (code === status.RESOURCE_EXHAUSTED)
        throw new StatusError(code, "The runtime has reached its cap on tenants.", { cause });
      const why = code === status.DEADLINE_EXCEEDED ? "did not become ready in time" : "cannot be started now";
      throw new StatusError(status.UNAVAILABLE, `The tenant's pod ${why}.`, { cause });
    }
  }

  /** The controller checks the token first, so a call that names no tenant tests the token and wakes nothing. */
  acceptsUs(): Promise<boolean> {
    return this.#ensureReady("", GRACE_MS).then(
      () => false,
      (error: unknown) => statusOf(error) === status.INVALID_ARGUMENT,
    );
  }

  #ensureReady(tenantId: string, timeoutMs: number, headers?: Record<string, string>): Promise<unknown> {
    const metadata = { ...headers, [TOKEN_HEADER]: this.#settings.token };
    return this.#client.call(LIFECYCLE.EnsureReady, { tenantId }, timeoutMs, metadata);
  }
}
