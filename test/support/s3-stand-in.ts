/** A stand-in for an S3 store on loopback, for the habits that SeaweedFS does not have. It checks no signature. */
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";

export interface S3Object {
  bytes: Buffer;
  etag: string;
  modified: Date;
  /** Its `x-amz-meta-` headers. */
  metadata: Record<string, string>;
  storageClass?: string;
  /** The store lists it, and fails each download. */
  isUnreadable?: boolean;
}

type Answer = [status: number, body?: string | Buffer, headers?: object];

const md5 = (bytes: Buffer, encoding: "hex" | "base64") => createHash("md5").update(bytes).digest(encoding);
const refusal = (status: number, code: string): Answer => [
  status,
  `<Error><Code>${code}</Code><Message>${code}</Message></Error>`,
];

export class S3StandIn {
  /** By `bucket/key`. */
  readonly objects = new Map<string, S3Object>();
  /** Each change, as `PUT bucket/key` or `DELETE bucket/key`. */
  readonly changes: string[] = [];
  isDown = false;
  #clock = Date.parse("2027-01-01T00:00:00Z");
  readonly #server = createServer(async (request, response) => {
    const [status, body = "", headers] = this.#answer(request, Buffer.concat(await request.toArray()));
    response.writeHead(status, { "content-length": Buffer.byteLength(body), ...headers }).end(body);
  });

  /** Gives its URL, with a name, since a client puts the bucket in the path for any IP address. */
  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://localhost:${(this.#server.address() as AddressInfo).port}`;
  }

  stop() {
    this.#server.close().closeAllConnections();
  }

  put(path: string, content: string | Buffer, metadata = {}) {
    const bytes = Buffer.from(content);
    this.objects.set(path, { bytes, etag: md5(bytes, "hex"), modified: new Date((this.#clock += 1000)), metadata });
  }

  #answer({ method, url = "", headers }: IncomingMessage, body: Buffer): Answer {
    const { pathname, searchParams } = new URL(url, "http://store");
    const path = decodeURIComponent(pathname).replace(/^\/|\/$/g, "");
    if (this.isDown) return refusal(403, "AllAccessDisabled");
    if (!path.includes("/")) return method === "GET" ? this.#list(path, searchParams) : [200];
    if (method === "PUT" && (headers["content-md5"] ?? md5(body, "base64")) !== md5(body, "base64"))
      return refusal(400, "BadDigest");
    if (method === "PUT" || method === "DELETE") this.changes.push(`${method} ${path}`);
    if (method === "DELETE") return (this.objects.delete(path), [204]);
    if (method === "PUT")
      this.put(
        path,
        body,
        Object.fromEntries(Object.entries(headers).filter(([name]) => name.startsWith("x-amz-meta-"))),
      );

    const object = this.objects.get(path);
    if (!object) return refusal(404, "NoSuchKey");
    if (method === "GET" && object.storageClass) return refusal(403, "InvalidObjectState");
    if (method === "GET" && object.isUnreadable) return refusal(400, "InvalidRequest");
    const facts = { etag: `"${object.etag}"`, "last-modified": object.modified.toUTCString(), ...object.metadata };
    return [200, method === "PUT" ? "" : object.bytes, facts];
  }

  #list(bucket: string, query: URLSearchParams): Answer {
    const prefix = query.get("prefix") ?? "";
    const rows = new Set<string>();
    for (const path of [...this.objects.keys()].filter((key) => key.startsWith(`${bucket}/${prefix}`)).sort()) {
      const key = path.slice(bucket.length + 1);
      const { bytes, etag, modified, storageClass = "STANDARD" } = this.objects.get(path)!;
      const slash = query.get("delimiter") ? key.indexOf("/", prefix.length) : -1;
      const fields = {
        Key: key,
        Size: bytes.length,
        ETag: `"${etag}"`,
        LastModified: modified.toISOString(),
        StorageClass: storageClass,
      };
      rows.add(
        slash < 0
          ? `<Contents>${Object.entries(fields)
              .map(([name, value]) => `<${name}>${value}</${name}>`)
              .join("")}</Contents>`
          : `<CommonPrefixes><Prefix>${key.slice(0, slash + 1)}</Prefix></CommonPrefixes>`,
      );
    }
    return [200, `<ListBucketResult><IsTruncated>false</IsTruncated>${[...rows].join("")}</ListBucketResult>`];
  }
}
