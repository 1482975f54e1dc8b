import { setTimeout as sleep } from "node:timers/promises";
import { s3, type S3Account } from "./s3.ts";
import { type Env, isLaterBuild, secret, setting } from "./settings.ts";

/** Only the later build lets these be named, and only it has a bucket of documents. */
export function bucketsOf(env: Env): { appfs: string; documents?: string } {
  if (!isLaterBuild(env)) return { appfs: "face" };
  const named = (variable: string, otherwise: string): string => {
    const name = setting(env, variable) ?? otherwise;
    if (!/^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$/.test(name)) throw new Error(`${variable} is not a bucket's name`);
    return name;
  };
  return { appfs: named("FACE_APPFS_BUCKET", "face"), documents: named("FACE_DOCUMENTS_BUCKET", "face-documents") };
}

/** Loopback, a bare Service name, or a name under `.svc`. FACE does not publish its own rule. */
const IN_CLUSTER = /^(127(\.\d+){3}|\[::1\]|[^.[]+|.+\.svc(\.cluster\.local)?\.?)$/;

/** FACE's own access to the store, if one is configured: an account for deletes and one for the rest. */
export function readObjectStore(env: Env): { app: S3Account; vacuum: S3Account } | undefined {
  if (env.OBJECTSTORE_USE_SSL !== undefined) throw new Error("OBJECTSTORE_USE_SSL is set; remove it");
  const address = setting(env, "OBJECTSTORE_ENDPOINT");
  if (!address) return undefined;

  const endpoint = new URL(address.includes("://") ? address : `http://${address}`);
  const app = readAccount(env, endpoint, "OBJECTSTORE");
  if (!app) throw new Error("OBJECTSTORE_ENDPOINT is set without credentials");
  if (endpoint.protocol !== "https:" && !IN_CLUSTER.test(endpoint.hostname)) {
    throw new Error(`refusing to reach ${endpoint.host} in cleartext; use https://`);
  }
  return { app, vacuum: readAccount(env, endpoint, "OBJECTSTORE_VACUUM") ?? app };
}

function readLitestreamStore(env: Env): [S3Account, string] | undefined {
  const address = setting(env, "MINIO_ENDPOINT");
  const bucket = setting(env, "MINIO_BUCKET");
  if (!address) return undefined;
  if (address.includes("://")) throw new Error("MINIO_ENDPOINT must be host:port, with no scheme");
  const account = readAccount(env, new URL(`http://${address}`), "MINIO");
  if (!account || !bucket) throw new Error("MINIO_ENDPOINT is set without credentials or without MINIO_BUCKET");
  return [account, bucket];
}

function readAccount(env: Env, endpoint: URL, prefix: string): S3Account | undefined {
  const accessKey = secret(env, `${prefix}_ACCESS_KEY`);
  const secretKey = secret(env, `${prefix}_SECRET_KEY`);
  if (accessKey && secretKey) return { endpoint, accessKey, secretKey };
  if (!accessKey && !secretKey) return undefined;
  throw new Error(`${prefix}_ACCESS_KEY and ${prefix}_SECRET_KEY go together; one alone leaves it without credentials`);
}

/** Makes the buckets that are missing, each with the account that will use it. Retries for up to `waitMs`. */
export async function ensureBuckets(env: Env, waitMs: number, log: (line: string) => void): Promise<void> {
  const store = readObjectStore(env);
  const litestream = isLaterBuild(env) ? undefined : readLitestreamStore(env);
  const required = [setting(env, "OBJECTSTORE_BUCKET") ?? "core", ...Object.values(bucketsOf(env))];
  const buckets = [
    ...(store ? required.map((name) => [store.app, name] as const) : []),
    ...(litestream ? [litestream] : []),
  ];
  const deadline = Date.now() + waitMs;

  for (const [account, name] of buckets) {
    for (let attempt = 0; ; attempt++) {
      try {
        const { status } = await s3(account, "HEAD", `/${name}`, { tolerated: 404 });
        if (status === 404) await s3(account, "PUT", `/${name}`, { tolerated: 409 });
        break;
      } catch (error) {
        const cause = (error as Error).message;
        if (Date.now() >= deadline)
          throw new Error(`object store configured but unavailable: ${cause}`, { cause: error });
        if (attempt === 0) log(`waiting for the object store: ${cause}`);
        await sleep(500);
      }
    }
    log(`bucket ${name} exists`);
  }
}
