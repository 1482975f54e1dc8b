/** What a tenant's pod is told of a call. */
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http2";

/** The pod believes the claims, so they come from identity alone. It has no use for the token. */
const DROPPED = new Set([
  ...["x-tenant-id", "x-org-id", "x-user-id", "x-roles"],
  ...["authorization", ":authority", ":scheme", "host"],
]);

const UNIT_MS: Record<string, number> = { H: 3_600_000, M: 60_000, S: 1000, m: 1, u: 1e-3, n: 1e-6 };
const MAX_AMOUNT = 99_999_999;

/** `raw` is names and values in turn. Unlike the parsed headers, it keeps the values of a repeated name apart. */
export function passOn(raw: readonly string[], drop?: ReadonlySet<string>): OutgoingHttpHeaders {
  const headers: Record<string, string | string[]> = {};
  for (let index = 0; index < raw.length; index += 2) {
    const [name = "", value = ""] = [raw[index], raw[index + 1]];
    if (drop?.has(name)) continue;
    headers[name] = Object.hasOwn(headers, name) ? [headers[name] ?? [], value].flat() : value;
  }
  return headers;
}

export function headersForTenant(raw: readonly string[], claims: Record<string, string>): OutgoingHttpHeaders {
  return Object.assign(passOn(raw, DROPPED), claims);
}

export function isGrpc(headers: IncomingHttpHeaders): boolean {
  return headers[":method"] === "POST" && /^application\/grpc($|[+;])/.test(headers["content-type"] ?? "");
}

/** A `grpc-timeout` in milliseconds; undefined if there is none that can be read. */
export function parseTimeout(header: unknown): number | undefined {
  const [, amount, unit = ""] = (typeof header === "string" && /^(\d{1,8})([HMSmun])$/.exec(header)) || [];
  return amount === undefined ? undefined : Number(amount) * (UNIT_MS[unit] ?? 1);
}

export function formatTimeout(ms: number): string {
  const unit = ["m", "S", "M"].find((name) => ms / (UNIT_MS[name] ?? 1) <= MAX_AMOUNT) ?? "H";
  return `${Math.max(1, Math.floor(ms / (UNIT_MS[unit] ?? 1)))}${unit}`;
}
