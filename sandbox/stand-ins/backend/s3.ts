import { createHash, createHmac } from "node:crypto";
import { exchange } from "./exchange.ts";

export interface S3Account {
  readonly endpoint: URL;
  readonly accessKey: string;
  readonly secretKey: string;
}

const REGION = "us-east-1";
/** SeaweedFS holds writes for its first 15 s. */
const TIMEOUT_MS = 20_000;

/**
 * A path-style request with Signature Version 4. `path` is `/bucket` or `/bucket/key`, and needs no escaping.
 * Rejects unless the status is a success or `tolerated`.
 */
export async function s3(
  { endpoint, accessKey, secretKey }: S3Account,
  method: string,
  path: string,
  { body, tolerated }: { body?: Buffer; tolerated?: number } = {},
): Promise<{ status: number; body: Buffer }> {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  const payload = sha256(body ?? "");
  const headers = { host: endpoint.host, "x-amz-content-sha256": payload, "x-amz-date": time }; // in sorted order
  const signed = Object.keys(headers).join(";");
  const canonical = [method, path, "", ...Object.entries(headers).map((pair) => pair.join(":")), "", signed, payload];
  const scope = [time.slice(0, 8), REGION, "s3", "aws4_request"];
  const statement = ["AWS4-HMAC-SHA256", time, scope.join("/"), sha256(canonical.join("\n"))].join("\n");
  const signature = [...scope, statement]
    .reduce((key, part) => createHmac("sha256", key).update(part).digest(), Buffer.from(`AWS4${secretKey}`))
    .toString("hex");
  const authorization = `AWS4-HMAC-SHA256 Credential=${accessKey}/${scope.join("/")}, SignedHeaders=${signed}, Signature=${signature}`;

  const options = { method, headers: { ...headers, authorization }, signal: AbortSignal.timeout(TIMEOUT_MS) };
  const reply = await exchange(new URL(path, endpoint), options, body);
  // An error's body can quote the access key, so it is left out.
  if (reply.status >= 300 && reply.status !== tolerated) throw new Error(`${method} ${path} answered ${reply.status}`);
  return reply;
}

function sha256(data: string | Buffer): string {
  return createHash("sha256").update(data).digest("hex");
}
