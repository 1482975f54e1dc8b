/** A stand-in for an S3 store on loopback, with the habits of services that cannot be run here. It checks no signature. */
import { createHash } from "node:crypto";
import { once } from "node:events";
import http, { type IncomingMessage, type ServerResponse } from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import type { Identity } from "../../lib/pki/certificates.ts";

export interface Habits {
  /** AWS: in these buckets an ETag looks like an MD5, and is none. */
  kmsBuckets?: string[];
  /** AWS, under Object Lock: an upload needs a checksum. */
  needsChecksums?: boolean;
  /** The one location that a new bucket may name. With an empty one, it must name none. */
  location?: string;
  /** Google: its front end changes Accept-Encoding, and it knows neither the parameter x-id nor a trailing checksum. */
  isGoogle?: boolean;
  /** Google and R2, under a bucket's lock: the answer to a deletion. */
  deletionRefusal?: [status: number, code: string];
  /** SeaweedFS 4.09: in a recursive listing below a prefix, its token is a garbled key, which skips objects. */
  garblesTokens?: boolean;
  /** The only access key that it takes. */
  accessKey?: string;
}

export interface S3Object {
  bytes: Buffer;
  etag: string;
  modified: Date;
  /** Its `x-amz-meta-` headers, and its content type. */
  metadata: Record<string, string>;
  storageClass?: string;
  /** The store lists it, and fails each download. */
  isUnreadable?: boolean;
}

type Answer = [status: number, body?: string | Buffer, headers?: object];

const md5 = (bytes: Buffer, encoding: "hex" | "base64") => createHash("md5").update(bytes).digest(encoding);
const refusal = (status: number, code: string, message = code): Answer => [
  status,
  `<Error><Code>${code}</Code><Message>${message}</Message></Error>`,
];

const NO_CHECKSUM =
  "Content-MD5 OR x-amz-checksum- HTTP header is required for Put Object requests with Object Lock parameters";

export class S3StandIn {
  /** By `bucket/key`. */
  readonly objects = new Map<string, S3Object>();
  /** Each change, as `PUT bucket/key` or `DELETE bucket/key`. */
  readonly changes: string[] = [];
  /** Each request that names an object, as `GET bucket/key`. */
  readonly requests: string[] = [];
  listings = 0;
  isDown = false;
  readonly habits: Habits;
  #clock = Date.parse("2027-01-01T00:00:00Z");
  #server!: http.Server;

  constructor(habits: Habits = {}) {
    this.habits = habits;
  }

  /** Gives its URL, with a name, since a client puts the bucket in the path for any IP address. */
  async start(tls?: Identity) {
    const serve = async (request: IncomingMessage, response: ServerResponse) => {
      const chunks = await request.toArray().catch(() => undefined);
      if (!chunks) return;
      const [status, body = "", headers] = this.#answer(request, Buffer.concat(chunks));
      response.writeHead(status, { "content-length": Buffer.byteLength(body), ...headers }).end(body);
    };
    this.#server = tls ? https.createServer(tls, serve) : http.createServer(serve);
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `${tls ? "https" : "http"}://localhost:${(this.#server.address() as AddressInfo).port}`;
  }

  stop() {
    this.#server.close().closeAllConnections();
  }

  put(path: string, content: string | Buffer, metadata = {}) {
    const bytes = Buffer.from(content);
    const isSealed = this.habits.kmsBuckets?.includes(path.split("/")[0]!);
    const etag = md5(isSealed ? Buffer.concat([bytes, Buffer.from(path)]) : bytes, "hex");
    this.objects.set(path, { bytes, etag, modified: new Date((this.#clock += 1000)), metadata });
  }

  #answer({ method, url = "", headers }: IncomingMessage, body: Buffer): Answer {
    const { isGoogle, location, accessKey = "", needsChecksums, deletionRefusal } = this.habits;
    const { pathname, searchParams } = new URL(url, "http://store");
    const path = decodeURIComponent(pathname).replace(/^\/|\/$/g, "");
    if (this.isDown) return refusal(403, "AllAccessDisabled");
    if (!headers.authorization?.includes(`Credential=${accessKey}`)) return refusal(403, "InvalidAccessKeyId");
    if (isGoogle && headers.authorization.includes("accept-encoding")) return refusal(403, "SignatureDoesNotMatch");
    if (isGoogle && (searchParams.has("x-id") || headers["x-amz-trailer"])) return refusal(400, "InvalidArgument");
    if (!path.includes("/") && method === "GET") return this.#list(path, searchParams);
    if (!path.includes("/")) {
      const named = /<LocationConstraint>([^<]*)/.exec(String(body))?.[1] ?? "";
      return (location ?? named) === named ? [200] : refusal(400, "IllegalLocationConstraintException");
    }

    this.requests.push(`${method} ${path}`);
    if (method === "DELETE") {
      if (deletionRefusal) return refusal(...deletionRefusal);
      this.changes.push(`DELETE ${path}`);
      this.objects.delete(path);
      return [204];
    }
    if (method === "PUT") {
      const digest = headers["content-md5"];
      if (digest && digest !== md5(body, "base64")) return refusal(400, "BadDigest");
      if (needsChecksums && !digest) return refusal(400, "InvalidRequest", NO_CHECKSUM);
      if ((headers["x-amz-storage-class"] ?? "STANDARD") !== "STANDARD") return refusal(400, "InvalidStorageClass");
      this.changes.push(`PUT ${path}`);
      this.put(
        path,
        body,
        Object.fromEntries(Object.entries(headers).filter(([name]) => /^(x-amz-meta-|content-type$)/.test(name))),
      );
    }

    const object = this.objects.get(path);
    if (!object) return refusal(404, "NoSuchKey");
    if (method === "GET" && /^(GLACIER|DEEP_ARCHIVE)$/.test(object.storageClass ?? ""))
      return refusal(403, "InvalidObjectState");
    if (method === "GET" && object.isUnreadable) return refusal(400, "InvalidRequest");
    const facts = {
      etag: `"${object.etag}"`,
      "last-modified": object.modified.toUTCString(),
      ...(object.storageClass && { "x-amz-storage-class": object.storageClass }),
      ...object.metadata,
    };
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
    this.listings++;
    const isGarbled = this.habits.garblesTokens && prefix && !query.get("delimiter");
    const start = Number(/\d*$/.exec(query.get("continuation-token") ?? "")![0]);
    const page = [...rows].slice(start, start + 1000);
    const isTruncated = start + 1000 < rows.size;
    const next = isGarbled ? `${prefix}${start + 1100}` : start + 1000;
    const token = isTruncated ? `<NextContinuationToken>${next}</NextContinuationToken>` : "";
    return [
      200,
      `<ListBucketResult><IsTruncated>${isTruncated}</IsTruncated>${token}${page.join("")}</ListBucketResult>`,
    ];
  }
}
