import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Envelope, loadEnvelope } from "./envelope.ts";
import { bucketsOf, readObjectStore } from "./object-store.ts";
import { s3, type S3Account } from "./s3.ts";
import { type Env, failingAs, setting } from "./settings.ts";

/** The root that a control plane shares with its runners: a bucket, or a local folder when there is no store. */
export interface Appfs {
  write(path: string, data: Buffer): Promise<unknown>;
  read(path: string): Promise<Buffer>;
  remove(path: string): Promise<unknown>;
}

export async function openAppfs(env: Env, dataDir: string): Promise<{ appfs: Appfs; envelope: Envelope }> {
  const store = readObjectStore(env);
  const load = (): Promise<Envelope> => failingAs("at-rest KEK unavailable", () => loadEnvelope(env));
  if (store) {
    return failingAs("object store configured but unavailable", async () => {
      const envelope = await load();
      const { appfs: bucket } = bucketsOf(env);
      await s3(store.app, "HEAD", `/${bucket}`);
      return { envelope, appfs: inBucket(bucket, store.app, store.vacuum) };
    });
  }
  const envelope = await load();
  const root = setting(env, "FACE_APPFS_DIR") ?? join(dataDir, "appfs");
  await failingAs("appfs root unavailable", () => proveWritable(root));
  return { envelope, appfs: inFolder(root) };
}

export async function proveWritable(folder: string): Promise<void> {
  await inFolder(folder).write(".probe", Buffer.alloc(0));
  await inFolder(folder).remove(".probe");
}

function inBucket(bucket: string, app: S3Account, vacuum: S3Account): Appfs {
  return {
    write: (path, body) => s3(app, "PUT", `/${bucket}/${path}`, { body }),
    read: async (path) => (await s3(app, "GET", `/${bucket}/${path}`)).body,
    remove: (path) => s3(vacuum, "DELETE", `/${bucket}/${path}`),
  };
}

function inFolder(root: string): Appfs {
  return {
    async write(path, data) {
      await mkdir(dirname(join(root, path)), { recursive: true, mode: 0o700 });
      await writeFile(join(root, path), data);
    },
    read: (path) => readFile(join(root, path)),
    remove: (path) => rm(join(root, path), { force: true }),
  };
}
