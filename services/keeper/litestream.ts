/** Litestream as the keeper uses it: a config derived from the image's, a copy of its binary, and the daemon's socket. */
import { execFile } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { basename, join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { isMap, parseDocument, type Document } from "yaml";
import { KEEPER_FILES } from "../../model/face/database/ledger.ts";
import { parseReplicaUrl } from "./replica-url.ts";
import type { ReplicaAddress } from "./replica.ts";

export interface LitestreamOptions {
  /** The folder that has Litestream's binary and the image's config. */
  directory: string;
  database: string;
  tls: boolean;
  env: NodeJS.ProcessEnv;
}

/** The daemon's answer to a command. Its status is 0 if it gave none. */
export interface Answer {
  status: number;
  txid?: number;
  error?: string;
}

const DAEMON_SECONDS = 5;
const HOUR_MS = 3_600_000;
const LEAST_HISTORY_MS = 24 * HOUR_MS;
/** With a retention of a hundred years, Litestream deletes nothing above level 0. history.ts does that. */
const ENDLESS_RETENTION = "876000h";

/** Reads a duration of Go's, such as `36h30m`, and leaves out any part of a second. */
function millisecondsOf(duration: string): number {
  const units: Record<string, number | undefined> = { h: HOUR_MS, m: 60_000, s: 1000 };
  const parts = [...duration.matchAll(/([\d.]+)([^\d.]+)/g)];
  return parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (units[unit] ?? 0), 0);
}

export class Litestream {
  readonly address: ReplicaAddress;
  /** How far back a restore must reach: a day, or the image's longer retention; undefined if retention is off. */
  readonly historyMs: number | undefined;
  readonly #options: LitestreamOptions;
  readonly #config: Document;
  readonly #socket: string;

  constructor(options: LitestreamOptions) {
    const { directory, database, tls, env } = options;
    const config = parseDocument(readFileSync(join(directory, basename(KEEPER_FILES.imageConfig)), "utf8"));
    const expand = (value: unknown): string =>
      typeof value === "string" ? value.replace(/\$\{?(\w+)\}?/g, (_all, name: string) => env[name] ?? "") : "";
    const replica = config.getIn(["dbs", 0, "replica"]) ?? config.getIn(["dbs", 0, "replicas", 0]);
    if (!isMap(replica) || expand(config.getIn(["dbs", 0, "path"])) !== database)
      throw new Error(`The image's Litestream config does not replicate ${database}. Remove SQLITE_PATH from env.`);

    // The image's config may have either scheme, so it is set here. The variables stay unexpanded in the file.
    replica.set("endpoint", `${tls ? "https" : "http"}://\${MINIO_ENDPOINT}`);
    const setting = (name: string): string => expand(replica.get(name) ?? config.get(name));
    const url = setting("url");
    const { bucket, path, region } = url
      ? parseReplicaUrl(url)
      : { bucket: setting("bucket"), path: setting("path").replace(/^\/|\/$/g, ""), region: "" };
    this.address = {
      endpoint: setting("endpoint"),
      region: setting("region") || region || "us-east-1",
      bucket,
      path,
      accessKeyId: setting("access-key-id"),
      secretAccessKey: setting("secret-access-key"),
    };
    const lacking = Object.entries(this.address).flatMap(([name, value]) => (value ? [] : [name]));
    if (lacking.length > 0)
      throw new Error(
        `The image's Litestream config gives no ${lacking.join(", ")}. Check the image and the MINIO_* variables.`,
      );
    const retention = config.getIn(["snapshot", "retention"]) ?? config.getIn(["dbs", 0, "snapshot", "retention"]);
    const isPruned = config.getIn(["retention", "enabled"]) !== false;
    this.historyMs = isPruned ? Math.max(LEAST_HISTORY_MS, millisecondsOf(expand(retention))) : undefined;
    if (!isMap(config.get("snapshot"))) config.delete("snapshot");
    config.setIn(["snapshot", "retention"], ENDLESS_RETENTION);
    this.#options = options;
    this.#config = config;
    this.#socket = join(directory, "litestream.sock");
  }

  /** Containers mount the file itself, so it is written in place. */
  writeDaemonConfig(): void {
    const config = this.#config.clone();
    config.set("socket", { enabled: true, path: this.#socket });
    writeFileSync(join(this.#options.directory, KEEPER_FILES.config), config.toString({ lineWidth: 0 }));
  }

  /** Restores up to transaction `txid`, or the newest, and checks the result. */
  restore(bucket: string, txid: number | undefined, output: string): Promise<void> {
    const upTo = txid === undefined ? [] : ["-txid", txid.toString(16).padStart(16, "0")];
    const flags = [...upTo, "-integrity-check", "quick", "-o", output];
    return this.#run("restore", [...flags, this.#options.database], { MINIO_BUCKET: bucket });
  }

  /** Sends what the replica lacks. The daemon must not have the database open. */
  replicateOnce({ snapshot = false, timeoutMs = 0 }): Promise<void> {
    return this.#run("replicate", ["-once", ...(snapshot ? ["-force-snapshot"] : [])], {}, timeoutMs);
  }

  /** Tells one run of the daemon from the next. It is undefined before the first, and after one that ended in order. */
  get daemonId(): number | undefined {
    return statSync(this.#socket, { throwIfNoEntry: false })?.mtimeMs;
  }

  /** `sync` returns once the replica has every write. `stop` and `start` close and open the database. */
  async ask(command: "sync" | "stop" | "start"): Promise<Answer> {
    const body = JSON.stringify({ path: this.#options.database, wait: true, timeout: DAEMON_SECONDS });
    const signal = AbortSignal.timeout((DAEMON_SECONDS + 2) * 1000);
    return new Promise((resolve) => {
      const unanswered = (): void =>
        resolve({ status: 0, error: signal.aborted ? "it gives no answer" : "it is not running" });
      request({ socketPath: this.#socket, path: `/${command}`, method: "POST", agent: false, signal }, (response) => {
        text(response)
          .then((json) => resolve({ ...(JSON.parse(json) as object), status: response.statusCode ?? 0 }))
          .catch(unanswered);
      })
        .on("error", unanswered)
        .end(body);
    });
  }

  /** Runs a Litestream command. Its config has no socket, since a second process would remove the daemon's. */
  async #run(command: string, args: string[], env: NodeJS.ProcessEnv, timeout = 0): Promise<void> {
    const { directory } = this.#options;
    const file = join(directory, "keeper.yml");
    const config = this.#config.clone();
    for (const listener of ["socket", "addr", "mcp-addr", "exec"]) config.delete(listener);
    writeFileSync(file, config.toString({ lineWidth: 0 }));
    const options = {
      env: { ...this.#options.env, ...env },
      timeout,
      killSignal: "SIGKILL",
      maxBuffer: 2 ** 26,
    } as const;
    await promisify(execFile)(join(directory, "litestream"), [command, "-config", file, ...args], options).catch(
      (error: unknown) => {
        const { stdout = "", stderr = "" } = error as { stdout?: string; stderr?: string };
        const lastLine = `${stdout}${stderr}`.trim().split("\n").at(-1);
        throw new Error(`litestream ${command} failed: ${this.redact(lastLine ?? "")}`);
      },
    );
  }

  /** Removes the store's keys from Litestream's output and shortens it, for a status. */
  redact(words: string): string {
    const { accessKeyId, secretAccessKey } = this.address;
    return words.replaceAll(secretAccessKey, "…").replaceAll(accessKeyId, "…").slice(0, 300);
  }
}
