import { dirname, isAbsolute } from "node:path";
import { type Appfs, openAppfs, proveWritable } from "./appfs.ts";
import type { Envelope } from "./envelope.ts";
import { Mesh } from "./mesh.ts";
import { startRaft } from "./raft.ts";
import { MIGRATED_SCHEMA, openRows, type Rows, SchemaError } from "./rows.ts";
import { type Env, failingAs, isLaterBuild, secret, setting } from "./settings.ts";
import { openStateTable } from "./state-table.ts";

export interface Backend {
  readonly env: Env;
  readonly isRunner: boolean;
  readonly mesh: Mesh;
  readonly envelope: Envelope;
  readonly appfs: Appfs;
  /** Absent on a runner, and when the database would not open. */
  readonly rows: Rows | undefined;
  /** Absent unless this is a voter. */
  readonly stopRaft: (() => void) | undefined;
}

const EMBEDDING_FORMATS = ["qwen3-embedding", "nomic-v1.5", "raw"];

/** FACE's fatal boot checks, in its order and with its log fragments. No message holds a secret. */
export async function boot(env: Env, log: (line: string) => void): Promise<Backend> {
  const isRunner = env.SERVICE_ROLE === "runner";
  const sqlitePath = setting(env, "SQLITE_PATH") ?? "/data/face.db";
  if (!isAbsolute(sqlitePath)) throw new Error("SQLITE_PATH must be an absolute path");

  const isLater = isLaterBuild(env);
  await failingAs(isLater ? "refusing to serve" : "AUTH_JWT_SECRET unset", () => {
    if (!secret(env, "AUTH_JWT_SECRET")) throw new Error(isLater ? "(AUTH_JWT_SECRET unset)" : "refusing to start");
  });
  const mesh = await failingAs(`mesh identity unavailable${isLater ? ", refusing to start" : ""}`, () =>
    Mesh.join(env),
  );

  const format = setting(env, "EMBEDDING_FORMAT");
  if (!isLater && format && !EMBEDDING_FORMATS.includes(format))
    throw new Error(`unknown embedding format "${format}"`);
  if (!setting(env, "INFERENCE_REMOTE_URL"))
    throw new Error(
      `no inference endpoint configured: ${isLater ? "INFERENCE_REMOTE_URL is unset or blank" : "set INFERENCE_REMOTE_URL"}`,
    );

  const open = (): ReturnType<typeof openAppfs> => openAppfs(env, dirname(sqlitePath));
  const { appfs, envelope } = await (isLater ? failingAs("FACE appfs root", open) : open());
  if (isLater) log(`FACE appfs root online: tenant ${setting(env, "FACE_TENANT") ?? "default-tenant"}`);
  const schema = env.STAND_IN_VERSION === "3" ? MIGRATED_SCHEMA : 0;
  if (schema > 0) await appfs.write("var/lib/migrated", envelope.seal("yes"));
  // The metadata store is fatal only without a key, which the appfs root has just needed, or over its schema.
  const openDatabase = (): Promise<Rows | undefined> =>
    failingAs("Durable metadata store", () => openRows(sqlitePath, envelope, schema)).catch((error: unknown) => {
      if ((error as Error).cause instanceof SchemaError) throw error;
      log((error as Error).message);
      return undefined;
    });
  const openTable = (): Promise<Rows> =>
    failingAs("control-plane state table", () => openStateTable(appfs, envelope, sqlitePath, log));
  const rows = isRunner ? undefined : await (isLater ? openTable() : openDatabase());

  const connections = setting(env, "FACE_CONNECTIONS_DIR");
  if (connections) await failingAs("FACE_CONNECTIONS_DIR is not writable", () => proveWritable(connections));
  if (!isRunner && !(secret(env, "ADMIN_EMAIL") && secret(env, "ADMIN_PASSWORD"))) log("break-glass admin not seeded");

  const id = setting(env, "RAFT_NODE_ID");
  const stopRaft = id
    ? await failingAs("raft orchestrator failed to start", () => startRaft(env, id, mesh, log))
    : undefined;
  if (setting(env, "RUNNER_ENROLL_ADDR") && !secret(env, "RUNNER_ENROLL_TOKEN")) {
    stopRaft?.();
    throw new Error("RUNNER_ENROLL_ADDR is set and RUNNER_ENROLL_TOKEN is empty");
  }
  return { env, isRunner, mesh, envelope, appfs, rows, stopRaft };
}
