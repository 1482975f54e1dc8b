/** The one place that runs rclone. Its remotes are `vault:`, the store of the backups, and FACE's own under three logins. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { BACKUP_FILES } from "../../model/face/backup/objects.ts";
import { redactor } from "../../model/values/secrecy.ts";
import { NotFound, unlessNotFound, type CopyOptions, type Listed, type Storage } from "./storage.ts";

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
  /** The run succeeds if each of its errors matches this. */
  tolerated?: RegExp;
}

/** The store has answered for the object, but does not give its bytes. */
const FAILED_DOWNLOAD = /failed to (open file|copy file to hasher)/;

/** rclone shows storage classes only for some providers. It speaks to this one as to `Other`, with the bucket in the path. */
const PROVIDER_WITH_CLASSES = "Magalu";
const ARCHIVE_CLASSES = ["GLACIER", "DEEP_ARCHIVE"];

/** rclone or the store sets these at each upload. */
const METADATA_OF_UPLOAD = ["atime", "btime", "mtime", "md5chksum", "tier"];

const NOT_FOUND = 3;

/** The user's own variables come after these, and so win. */
const DEFAULTS = {
  RCLONE_CONFIG: "/dev/null",
  RCLONE_TRANSFERS: "8",
  RCLONE_BUFFER_SIZE: "1M",
  RCLONE_MULTI_THREAD_STREAMS: "0",
  RCLONE_S3_UPLOAD_CONCURRENCY: "2",
  RCLONE_S3_NO_CHECK_BUCKET: "true",
  RCLONE_RETRIES: "2",
  RCLONE_LOW_LEVEL_RETRIES: "4",
  RCLONE_CONTIMEOUT: "10s",
  RCLONE_TIMEOUT: "2m",
  GOMEMLIMIT: "64MiB",
};

export class Rclone implements Storage {
  readonly #env: NodeJS.ProcessEnv;
  readonly #redact: (text: string) => string;
  readonly #program: string;

  constructor(env: NodeJS.ProcessEnv, program: string = BACKUP_FILES.rclone) {
    const { OBJECTSTORE_ENDPOINT: address = "" } = env;
    const store = address.includes("://") ? address : `http://${address}`;
    const remote = (
      name: string,
      endpoint: string | undefined,
      login: string,
      region = "us-east-1",
    ): [string, string | undefined][] =>
      Object.entries({
        TYPE: "s3",
        PROVIDER: name === "VAULT" ? PROVIDER_WITH_CLASSES : "Other",
        LIST_VERSION: "2",
        ENDPOINT: endpoint,
        REGION: region,
        ACCESS_KEY_ID: env[`${login}_ACCESS_KEY`],
        SECRET_ACCESS_KEY: env[`${login}_SECRET_KEY`],
      }).map(([option, value]) => [`RCLONE_CONFIG_${name}_${option}`, value]);
    const remotes = [
      ...remote("VAULT", env.BACKUP_URL, "BACKUP", env.BACKUP_REGION),
      ...remote("STORE", store, "OBJECTSTORE"),
      ...remote("VACUUM", store, env.OBJECTSTORE_VACUUM_ACCESS_KEY ? "OBJECTSTORE_VACUUM" : "OBJECTSTORE"),
      ...remote("REPLICA", store, "MINIO"),
    ];
    this.#env = { ...DEFAULTS, ...Object.fromEntries<string | undefined>(remotes), ...env };
    this.#redact = redactor(
      Object.entries(env).flatMap(([name, value = ""]) =>
        /_(ACCESS|SECRET)_KEY$/.test(name) ? Buffer.from(value) : [],
      ),
    );
    this.#program = program;
  }

  list(path: string, onObject: (object: Listed) => void): Promise<boolean> {
    return this.#listItems(path, ["--no-mimetype", "--hash-type=md5"], undefined, (item) =>
      onObject({
        key: item.Path,
        size: item.Size,
        md5: item.Hashes?.md5 ?? "",
        modified: Date.parse(item.ModTime),
        isArchived: ARCHIVE_CLASSES.includes(item.Tier ?? ""),
      }),
    ).then(() => true, unlessNotFound);
  }

  copy(from: string, to: string, keys: readonly string[], { withMetadata, onBytes }: CopyOptions = {}): Promise<void> {
    // Callers list the target afterwards, which is cheaper than to ask for each object.
    const flags = ["--no-check-dest", "--s3-no-head", ...(withMetadata ? ["--metadata"] : [])];
    return this.#run(["copy", from, to, ...flags], { keys, onBytes });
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
    await this.#run(["md5sum", path, "--download"], {
      keys,
      onLine,
      tolerated: skipUnreadable ? FAILED_DOWNLOAD : undefined,
    });
    return hashes;
  }

  async metadata(path: string, keys: readonly string[]): Promise<Map<string, Record<string, string>>> {
    const found = new Map<string, Record<string, string>>();
    await this.#listItems(path, ["--metadata"], keys, ({ Path, Metadata = {} }) => {
      const lasting = Object.entries(Metadata).filter(([name]) => !METADATA_OF_UPLOAD.includes(name));
      found.set(Path, Object.fromEntries(lasting));
    });
    return found;
  }

  /** Only an option in the remote's own name overrides a variable. */
  makeBucket(path: string): Promise<void> {
    return this.#run(["mkdir", path.replace(/:([^/]*).*/, ",no_check_bucket=false:$1")]);
  }

  #listItems(path: string, flags: string[], keys: RunOptions["keys"], onItem: (item: Item) => void): Promise<void> {
    const onLine = (line: string): void => {
      if (line.startsWith("{")) onItem(JSON.parse(line.replace(/,$/, "")) as Item);
    };
    return this.#run(["lsjson", path, "--recursive", "--files-only", "--use-server-modtime", ...flags], {
      keys,
      onLine,
    });
  }

  async #run(args: readonly string[], { keys, onLine, onBytes, tolerated }: RunOptions = {}): Promise<void> {
    if (keys?.length === 0) return;
    const flags = ["--use-json-log"];
    if (keys) flags.push("--files-from-raw=-", "--no-traverse");
    if (onBytes) flags.push("--stats=5s", "--stats-log-level=NOTICE");
    // SeaweedFS 4.09 ends a recursive listing below a prefix after its first page, so there rclone goes folder by folder.
    if (keys ?? args[1]?.includes("/")) flags.push("--disable=ListR");
    const child = spawn(this.#program, [...args, ...flags], { env: this.#env });
    // If rclone stops reading, its exit code says why.
    child.stdin.on("error", () => undefined).end(keys?.map((key) => `${key}\n`).join(""));

    let complaint = "";
    let hasTolerated = false as boolean;
    createInterface(child.stdout).on("line", (line) => onLine?.(line));
    createInterface(child.stderr).on("line", (line) => {
      type Logged = { level?: string; msg: string; object?: string; stats?: { bytes: number } };
      const { level, msg, object, stats } = (/^\{.*\}$/.test(line) ? JSON.parse(line) : { msg: line }) as Logged;
      if (stats) onBytes?.(stats.bytes);
      else if (tolerated?.test(msg)) hasTolerated = true;
      // The first error names its object, and the last only sums up.
      else if (level !== "notice" || msg.startsWith("Failed")) complaint ||= [object, msg].filter(Boolean).join(": ");
    });
    const [code, signal] = (await once(child, "close")) as [number | null, string | null];
    if (code === 0 || (hasTolerated && !complaint && !signal)) return;
    const why = this.#redact(complaint || `it ended with ${signal ?? code}`)
      .replace(/\s+/g, " ")
      .slice(0, 600);
    throw new (code === NOT_FOUND ? NotFound : Error)(`rclone ${args.slice(0, 2).join(" ")} failed: ${why}`);
  }
}
