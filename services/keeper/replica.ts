/**
 * A replica's objects. Litestream's own commands cannot put a file back or say what moment a file holds, and they
 * hang while the store is down, so this speaks S3 itself.
 */
import { openAsBlob } from "node:fs";
import { AwsV4Signer } from "aws4fetch";
import { messageOf } from "../../lib/process/log.ts";
import { nameOf, parseName, type LtxFile } from "./chain.ts";

export interface ReplicaAddress {
  /** The store's address, with its scheme. */
  endpoint: string;
  region: string;
  bucket: string;
  path: string;
  accessKeyId: string;
  secretAccessKey: string;
}

export interface Inventory {
  /** Litestream's own files. */
  files: LtxFile[];
  /** The keeper's empty objects, each of which records the time of one transaction. */
  beginnings: LtxFile[];
}

/** The store gave no answer, or refused. The message holds no credential. */
export class StoreError extends Error {}

const ANSWER_MS = 5000;
const UPLOAD_MS = 600_000;
const MOMENT_HEADER = "x-amz-meta-litestream-timestamp";
/** Where an LTX file's header has its time, in milliseconds. */
const MOMENT_OFFSET = 32;
/** The keeper's objects are stored at this level, since Litestream reads none above that of its snapshots. */
const BEGINNINGS_LEVEL = 0xffff;

interface Payload {
  body?: Blob;
  headers?: Record<string, string>;
  /** How long the store has to answer. */
  ms?: number;
}

async function momentHeaderOf(ltx: Blob): Promise<Record<string, string>> {
  const time = new DataView(await ltx.slice(MOMENT_OFFSET, MOMENT_OFFSET + 8).arrayBuffer()).getBigInt64(0);
  return { [MOMENT_HEADER]: new Date(Number(time)).toISOString() };
}

export class Replica {
  readonly #address: ReplicaAddress;

  constructor(address: ReplicaAddress) {
    this.#address = address;
  }

  /** Lists the replica's files. A bucket that does not exist has none. */
  async list(): Promise<LtxFile[]> {
    return (await this.inventory()).files;
  }

  async inventory(): Promise<Inventory> {
    const files: LtxFile[] = [];
    for (let next: string | undefined = ""; next !== undefined;) {
      const query = new URLSearchParams({ "list-type": "2", prefix: `${this.#address.path}/` });
      if (next) query.set("start-after", next);
      const page = await this.#send("GET", `?${query.toString()}`, {}, "NoSuchBucket");
      for (const [, level = "", name = ""] of page.text.matchAll(/<Key>[^<]*\/([0-9a-f]{4})\/([^</]+)<\/Key>/g))
        files.push(...parseName(parseInt(level, 16), name));
      // This pages by key: below a prefix of two folders, SeaweedFS 4.09's token leads to an empty page.
      const keys = page.text.includes("<IsTruncated>true<") ? [...page.text.matchAll(/<Key>([^<]+)</g)] : [];
      next = keys.at(-1)?.[1];
    }
    return {
      files: files.filter(({ level }) => level !== BEGINNINGS_LEVEL),
      beginnings: files.filter(({ level }) => level === BEGINNINGS_LEVEL),
    };
  }

  /** The time of a file's last transaction. A restore to a point in time takes only files from before it. */
  async momentOf(file: LtxFile): Promise<Date> {
    const { headers } = await this.#send("HEAD", this.#keyOf(file));
    return new Date(headers.get(MOMENT_HEADER) ?? headers.get("last-modified") ?? NaN);
  }

  async upload(file: LtxFile, path: string): Promise<void> {
    const body = await openAsBlob(path);
    await this.#send("PUT", this.#keyOf(file), { body, headers: await momentHeaderOf(body) });
  }

  /** Records the time of the level 0 file at `path`, so that it is known after that file has expired. */
  async noteBeginning(transaction: LtxFile, path: string): Promise<void> {
    const headers = await momentHeaderOf(await openAsBlob(path));
    await this.#send("PUT", this.#keyOf({ ...transaction, level: BEGINNINGS_LEVEL }), { headers, ms: ANSWER_MS });
  }

  async delete(file: LtxFile): Promise<void> {
    await this.#send("DELETE", this.#keyOf(file));
  }

  async copy(from: LtxFile, to: LtxFile): Promise<void> {
    const headers = { "x-amz-copy-source": `/${this.#address.bucket}${this.#keyOf(from)}` };
    await this.#send("PUT", this.#keyOf(to), { headers });
  }

  #keyOf(file: LtxFile): string {
    return `/${this.#address.path}/${file.level.toString(16).padStart(4, "0")}/${nameOf(file)}`;
  }

  async #send(
    method: string,
    rest: string,
    { body, headers, ms = method === "PUT" ? UPLOAD_MS : ANSWER_MS }: Payload = {},
    tolerated?: string,
  ): Promise<{ headers: Headers; text: string }> {
    const { endpoint, bucket } = this.#address;
    const url = `${endpoint}/${bucket}${rest}`;
    const signed = await new AwsV4Signer({ ...this.#address, service: "s3", method, url, headers }).sign();
    const signal = AbortSignal.timeout(ms);
    const answer = await fetch(signed.url, { method, headers: signed.headers, body, signal, redirect: "error" })
      .then(async (response) => ({ response, text: await response.text() }))
      .catch((error: unknown) => {
        throw new StoreError(
          `The store at ${endpoint} does not answer (${messageOf((error as Error).cause ?? error)}).`,
        );
      });
    const { response, text } = answer;
    // Only the code is shown, since the rest can quote the access key. A copy that fails late has status 200.
    const code = /<Code>(\w+)</.exec(text)?.[1];
    if (code === undefined ? response.ok : code === tolerated) return { headers: response.headers, text };
    throw new StoreError(`The store at ${endpoint} refuses bucket ${bucket} (${code ?? `HTTP ${response.status}`}).`);
  }
}
