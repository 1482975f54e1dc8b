/** The one place that runs rclone. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { groupsOf } from "../../lib/groups.ts";
import { BACKUP_FILES } from "../../model/face/backup/objects.ts";
import { redactor } from "../../model/values/secrecy.ts";
import { rcloneEnvOf } from "./rclone-config.ts";
import {
  ChecksumRefused,
  Denied,
  NotFound,
  SINGLE_UPLOAD_BYTES,
  type CopyOptions,
  type Listed,
  type Move,
  type Storage,
} from "./storage.ts";

interface Item {
  Path: string;
  Size: number;
  ModTime: string;
  Tier?: string;
  Hashes?: { md5?: string };
  Metadata?: Record<string, string>;
}

interface RunOptions {
  /** The objects to work on. */
  keys?: readonly string[];
  onLine?: (line: string) => void;
  onBytes?: (bytes: number) => void;
  onDebug?: (message: string) => void;
  /** The run succeeds if each of its errors matches this. */
  tolerated?: RegExp;
  /** This ends the run early, and that is no failure. */
  signal?: AbortSignal;
}

const DUMP_FLAGS = ["--dump=headers", "--log-level=DEBUG"];
/**
 * Below a prefix, SeaweedFS 4.09 garbles the key that it gives as the token of the next page, and so skips objects. A
 * store whose token begins with the prefix is therefore listed folder by folder, which takes a request for each.
 */
const TOKEN_WITH_PREFIX = /[?&]continuation-token=([^&]+%2F)[^&]*&.*&prefix=\1[& ]/;

const NOT_FOUND = 3;
/** R2 answers a deletion of a locked object with 409, and the others with 403. */
const DENIED = /StatusCode: 403|AccessDenied|ObjectLocked/;
const GONE = /object not found|NoSuchKey/;
/** Matches the error for an object that the store lists but fails to send. */
const FAILED_DOWNLOAD = /failed to (open file|copy file to hasher)/;
/** Matches a refused checksum. rclone drops the text of S3's demand for one, so `InvalidRequest` counts too. */
const CHECKSUM_REFUSED = /BadDigest|InvalidDigest|PutObject, .*InvalidRequest/;

const ARCHIVE_CLASSES = ["GLACIER", "DEEP_ARCHIVE"];
/** rclone or the store sets these at each upload. */
const METADATA_OF_UPLOAD = ["atime", "btime", "mtime", "md5chksum", "tier"];
const METADATA_HEADER = /^(cache-control|content-(disposition|encoding|language|type))$/;

/** Callers list both sides, which is cheaper than to ask for each object before and after it is copied. */
const COPY_FLAGS = [
  "--no-check-dest",
  "--ignore-checksum",
  "--s3-no-head",
  "--s3-no-head-object",
  `--s3-upload-cutoff=${SINGLE_UPLOAD_BYTES}B`,
];
/** Linux takes an argument of at most 128 KiB, and the last object of a batch may go past this. */
const ARGUMENT_BYTES = 115_000;

export class Rclone implements Storage {
  readonly #env: NodeJS.ProcessEnv;
  readonly #redact: (text: string) => string;
  readonly #program: string;

  constructor(env: NodeJS.ProcessEnv, program: string = BACKUP_FILES.rclone) {
    this.#env = rcloneEnvOf(env);
    this.#redact = redactor(
      Object.entries(env).flatMap(([name, value = ""]) =>
        /_(ACCESS|SECRET)_KEY$/.test(name) ? Buffer.from(value) : [],
      ),
    );
    this.#program = program;
  }

  async list(path: string, onObject: (object: Listed) => void): Promise<boolean> {
    // Without the last slash rclone first asks whether the folder is an object, and that refusal would name no cause.
    const hasPrefix = path.includes("/");
    const folder = hasPrefix ? `${path}/` : path;
    const flags = ["--no-mimetype", "--hash-type=md5"];
    const onItem = ({ Path: key, Size: size, Hashes, ModTime, Tier = "" }: Item): void =>
      onObject({
        key,
        size,
        md5: Hashes?.md5 ?? "",
        modified: Date.parse(ModTime),
        isArchived: ARCHIVE_CLASSES.includes(Tier),
      });
    const doubt = new AbortController();
    const onDebug = (message: string): void => {
      if (TOKEN_WITH_PREFIX.test(message)) doubt.abort();
    };
    try {
      await this.#listItems(folder, hasPrefix ? [...flags, ...DUMP_FLAGS] : flags, onItem, {
        onDebug,
        signal: doubt.signal,
      });
      if (doubt.signal.aborted) await this.#listItems(folder, [...flags, "--disable=ListR"], onItem);
      return true;
    } catch (error) {
      if (error instanceof NotFound) return false;
      throw error;
    }
  }

  copy(from: string, to: string, keys: readonly string[], { withMetadata, onBytes }: CopyOptions = {}): Promise<void> {
    const flags = withMetadata ? ["--metadata"] : [];
    return this.#run(["copy", from, to, ...COPY_FLAGS, ...flags], { keys, onBytes, tolerated: GONE });
  }

  async copyEach(from: string, to: string, moves: readonly Move[]): Promise<void> {
    const inputs = moves.map(({ from: srcRemote, to: dstRemote, metadata = {} }) => {
      const UploadHeaders = Object.entries(metadata).map(([name, Value]) => ({
        Key: METADATA_HEADER.test(name) ? name : `x-amz-meta-${name}`,
        Value,
      }));
      return JSON.stringify({
        _path: "operations/copyfile",
        srcFs: from,
        srcRemote,
        dstFs: to,
        dstRemote,
        _config: UploadHeaders.length > 0 ? { UploadHeaders } : undefined,
      });
    });
    for (const batch of groupsOf(inputs, ARGUMENT_BYTES, (input) => Buffer.byteLength(input))) {
      const json = `{"concurrency":${Number(this.#env.RCLONE_TRANSFERS)},"inputs":[${batch.join()}]}`;
      let output = "";
      await this.#run(["rc", "job/batch", "--loopback", `--json=${json}`, ...COPY_FLAGS], {
        onLine: (line) => (output += line),
      });
      const { results } = JSON.parse(output) as { results: { error?: string; input?: { srcRemote: string } }[] };
      const failed = results.find(({ error }) => error !== undefined && !GONE.test(error));
      if (failed) throw this.#failure(`copy ${from}`, `${failed.input?.srcRemote ?? ""}: ${failed.error ?? ""}`);
    }
  }

  delete(path: string, keys: readonly string[]): Promise<void> {
    return this.#run(["delete", path], { keys });
  }

  async hash(path: string, keys: readonly string[], skipUnreadable = false): Promise<Map<string, string>> {
    const hashes = new Map<string, string>();
    const onLine = (line: string): void => {
      const [, md5, key] = /^([0-9a-f]{32}) {2}(.*)$/s.exec(line) ?? [];
      if (md5 && key) hashes.set(key, md5);
    };
    const tolerated = skipUnreadable ? FAILED_DOWNLOAD : undefined;
    await this.#run(["md5sum", path, "--download"], { keys, onLine, tolerated });
    return hashes;
  }

  async metadata(path: string, keys: readonly string[]): Promise<Map<string, Record<string, string>>> {
    const found = new Map<string, Record<string, string>>();
    const onItem = ({ Path, Metadata = {} }: Item): void => {
      const kept = Object.entries(Metadata).filter(([name]) => !METADATA_OF_UPLOAD.includes(name));
      found.set(Path, Object.fromEntries(kept));
    };
    await this.#listItems(path, ["--metadata"], onItem, { keys });
    return found;
  }

  /** rclone has no command for this, but it can show the headers of the store's answer. */
  async lockOf(path: string, key: string): Promise<string | undefined> {
    let headers = "";
    await this.#run(["lsjson", path, ...DUMP_FLAGS], {
      keys: [key],
      onDebug: (message) => (headers += `${message}\n`),
    });
    if (/^x-amz-object-lock-legal-hold: ON/im.test(headers)) return "a legal hold";
    const [, until = ""] = /^x-amz-object-lock-retain-until-date: (\S+)/im.exec(headers) ?? [];
    return Date.parse(until) > Date.now() ? `a retention until ${until}` : undefined;
  }

  /** The option goes into the remote's name, since only there does it override the environment variable. */
  makeBucket(path: string): Promise<void> {
    return this.#run(["mkdir", path.replace(/:([^/]*).*/, ",no_check_bucket=false:$1")]);
  }

  #listItems(path: string, flags: string[], onItem: (item: Item) => void, options: RunOptions = {}): Promise<void> {
    const onLine = (line: string): void => {
      if (line.startsWith("{")) onItem(JSON.parse(line.replace(/,$/, "")) as Item);
    };
    return this.#run(["lsjson", path, "--recursive", "--files-only", "--use-server-modtime", ...flags], {
      ...options,
      onLine,
    });
  }

  async #run(args: readonly string[], options: RunOptions = {}): Promise<void> {
    const { keys, onLine, onBytes, onDebug, tolerated, signal: stop } = options;
    if (keys?.length === 0) return;
    const flags = ["--use-json-log"];
    if (keys) flags.push("--files-from-raw=-", "--no-traverse", "--disable=ListR");
    if (onBytes) flags.push("--stats=5s", "--stats-log-level=NOTICE");
    const child = spawn(this.#program, [...args, ...flags], { env: this.#env });
    stop?.addEventListener("abort", () => child.kill());
    // If rclone stops reading, its exit code says why.
    child.stdin.on("error", () => undefined).end(keys?.map((key) => `${key}\n`).join(""));

    const errors: { first?: string; hasTolerated?: true; ofReader?: Error } = {};
    createInterface(child.stdout).on("line", (line) => {
      try {
        onLine?.(line);
      } catch (error) {
        errors.ofReader ??= error as Error;
        child.kill();
      }
    });
    createInterface(child.stderr).on("line", (line) => {
      // rclone logs its settings in plain text, before it has read the one that asks for JSON.
      if (/^[\d/: ]+DEBUG /.test(line)) return;
      type Logged = { level?: string; msg: string; object?: string; stats?: { bytes: number } };
      const { level, msg, object, stats } = (/^\{.*\}$/.test(line) ? JSON.parse(line) : { msg: line }) as Logged;
      if (stats) onBytes?.(stats.bytes);
      else if (level === "debug" || level === "info") onDebug?.(msg);
      else if (tolerated?.test(msg)) errors.hasTolerated = true;
      // The first error names its object, and the last only sums up.
      else if (level !== "notice" || msg.startsWith("Failed"))
        errors.first ??= [object, msg].filter(Boolean).join(": ");
      // After one refused checksum, each of the other objects would be uploaded in vain.
      if (CHECKSUM_REFUSED.test(errors.first ?? "")) child.kill();
    });
    const [code, signal] = (await once(child, "close")) as [number | null, string | null];
    if (errors.ofReader) throw errors.ofReader;
    if ((code === 0 && !child.killed) || stop?.aborted) return;
    if (errors.hasTolerated && !errors.first && !signal) return;
    throw this.#failure(args.slice(0, 2).join(" "), errors.first ?? `it ended with ${signal ?? code}`, code);
  }

  #failure(command: string, why: string, code?: number | null): Error {
    const message = `rclone ${command} failed: ${this.#redact(why).replace(/\s+/g, " ").slice(0, 900)}`;
    if (code === NOT_FOUND) return new NotFound(message);
    if (CHECKSUM_REFUSED.test(why)) return new ChecksumRefused(message);
    return DENIED.test(why) ? new Denied(message) : new Error(message);
  }
}
