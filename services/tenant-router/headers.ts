/** The headers of a call, on their way to the tenant's pod and back. */
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http2";

/** The pod trusts these claims, so only identity may set them. The token is dropped too: the pod needs none. */
const DROPPED = new Set([
  ...["x-tenant-id", "x-org-id", "x-user-id", "x-roles"],
  ...["authorization", ":authority", ":scheme", "host"],
]);

const UNIT_MS: Record<string, number> = { H: 3_600_000, M: 60_000, S: 1000, m: 1, u: 1e-3, n: 1e-6 };
const MAX_AMOUNT = 99_999_999;

/** Header names and values in turn. Unlike parsed headers, this keeps the values of a repeated name apart. */
type Raw = readonly string[];

/** `added` are the router's headers, which replace the caller's of the same names. */
export function headersForTenant(raw: Raw, added: Readonly<Record<string, string>>): Raw {
  const headers: string[] = [];
  for (let index = 0; index < raw.length; index += 2) {
    const name = raw[index] ?? "";
    if (!DROPPED.has(name) && !Object.hasOwn(added, name)) headers.push(name, raw[index + 1] ?? "");
  }
  for (const name in added) headers.push(name, added[name] ?? "");
  return headers;
}

export function headersForCaller(raw: Raw): OutgoingHttpHeaders {
  const headers: Record<string, string | string[]> = {};
  for (let index = 0; index < raw.length; index += 2) {
    const name = raw[index] ?? "";
    const value = raw[index + 1] ?? "";
    headers[name] = Object.hasOwn(headers, name) ? [headers[name] ?? [], value].flat() : value;
  }
  return headers;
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
