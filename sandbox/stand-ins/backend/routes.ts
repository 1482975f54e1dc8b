import { createHash, randomUUID, timingSafeEqual } from "node:crypto";
import { readFile } from "node:fs/promises";
import { hostname } from "node:os";
import type { Backend } from "./boot.ts";
import { exchange } from "./exchange.ts";
import { bucketsOf, readObjectStore } from "./object-store.ts";
import { s3 } from "./s3.ts";
import { failingAs, secret, setting } from "./settings.ts";

export interface Call {
  readonly body: string;
  readonly fromMeshPeer: boolean;
}

type Answer = readonly [status: number, json: unknown];
type Route = (backend: Backend, call: Call) => Answer | Promise<Answer>;

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const NO_DATABASE: Answer = [503, { error: "the metadata store did not open" }];

const PROBES: Record<string, Route> = {
  "GET /livez": () => [200, { status: "alive" }],
  "GET /readyz": ({ mesh, stopRaft }) => {
    const checks = { mesh_identity: mesh.healthy ? "ok" : "failed", raft_consensus: stopRaft ? "ok" : "skipped" };
    return mesh.healthy ? [200, { status: "ready", checks }] : [503, { status: "not_ready", checks }];
  },
  "GET /auth/config": ({ env }) => [200, { standIn: true, version: env.STAND_IN_VERSION }],
};

const RUNNER: Partial<Record<string, Route>> = { ...PROBES, "POST /api/fetch": runFetch };

const CONTROL_PLANE: Partial<Record<string, Route>> = {
  ...PROBES,
  "POST /auth/login": logIn,
  "GET /api/rows": async ({ rows }) => (rows ? [200, await rows.list()] : NO_DATABASE),
  "POST /api/rows": async ({ rows }, { body }) => {
    await rows?.add(body);
    return rows ? [201, { committed: true }] : NO_DATABASE;
  },
  "POST /api/documents": keepDocument,
  "POST /api/documents/read": readDocument,
  "POST /api/fetch": (backend) => failingAs("dedicated runner unreachable", () => forwardFetch(backend)).catch(as(502)),
  "GET /api/instances": (backend) =>
    failingAs("Instance discovery is unavailable", () => listInstances(backend)).catch(as(503)),
};

/** Answers `endpoint`, such as `GET /livez`. Never rejects. */
export async function route(backend: Backend, endpoint: string, call: Call): Promise<Answer> {
  const handler = (backend.isRunner ? RUNNER : CONTROL_PLANE)[endpoint];
  try {
    return handler ? await handler(backend, call) : [404, { error: `the stand-in has no ${endpoint}` }];
  } catch (error) {
    return as(500)(error);
  }
}

function as(status: number): (error: unknown) => Answer {
  return (error) => [status, { error: (error as Error).message }];
}

function logIn({ env }: Backend, { body }: Call): Answer {
  const admin = [secret(env, "ADMIN_EMAIL"), secret(env, "ADMIN_PASSWORD")];
  const digest = (pair: unknown[]): Buffer => createHash("sha256").update(JSON.stringify(pair)).digest();
  try {
    const { email, password } = JSON.parse(body) as Record<string, unknown>;
    if (admin.every(Boolean) && timingSafeEqual(digest([email, password]), digest(admin))) return [200, { email }];
    return [401, { error: "wrong e-mail address or password" }];
  } catch {
    return [400, { error: "the body must be a JSON object with email and password" }];
  }
}

/** A document is sealed in the bucket of documents or else of records, and its name in the appfs root. */
async function keepDocument({ env, appfs, envelope }: Backend, { body }: Call): Promise<Answer> {
  const store = readObjectStore(env);
  const id = createHash("sha256").update(body).digest("hex");
  if (!store) return [503, { error: "it has no object store" }];
  await s3(store.app, "PUT", recordOf(env, id), { body: envelope.seal(body) });
  await appfs.write(`var/lib/documents/${id}`, envelope.seal(id));
  return [201, { id }];
}

async function readDocument({ env, appfs, envelope }: Backend, { body: id }: Call): Promise<Answer> {
  const store = readObjectStore(env);
  if (!store || !/^[\da-f]+$/.test(id) || envelope.open(await appfs.read(`var/lib/documents/${id}`)) !== id)
    return [404, {}];
  return [200, envelope.open((await s3(store.app, "GET", recordOf(env, id))).body)];
}

function recordOf(env: Backend["env"], id: string): string {
  return `/${bucketsOf(env).documents ?? setting(env, "OBJECTSTORE_BUCKET") ?? "core"}/documents/${id}`;
}

/** The session is sealed in the appfs root, so only a runner with the same root and the same key can accept it. */
async function forwardFetch({ env, appfs, envelope, mesh }: Backend): Promise<Answer> {
  const runner = new URL(`https://${setting(env, "MANAGED_RUNNER_ENDPOINT") ?? "face-runner:7102"}/api/fetch`);
  const token = randomUUID();
  await appfs.write(`run/sessions/${token}`, envelope.seal(token));
  try {
    // A mesh peer is whoever chains to the CA; its name is not checked.
    const options = { method: "POST", ...mesh.tls, checkServerIdentity: () => undefined };
    const { status, body } = await exchange(runner, options, Buffer.from(token));
    if (status !== 200) throw new Error(`${runner.host} answered ${status}: ${body.toString()}`);
    return [200, JSON.parse(body.toString())];
  } finally {
    await appfs.remove(`run/sessions/${token}`);
  }
}

async function runFetch({ env, appfs, envelope }: Backend, { body: token, fromMeshPeer }: Call): Promise<Answer> {
  if (!fromMeshPeer) return [403, { error: "a fetch needs a mesh client certificate" }];
  const readSession = async (): Promise<string> => envelope.open(await appfs.read(`run/sessions/${token}`));
  if (!/^[\da-f-]+$/.test(token) || (await readSession().catch(() => undefined)) !== token) {
    return [401, { error: "invalid or expired session token" }];
  }
  const tenant = setting(env, "FACE_TENANT") ?? "default-tenant";
  const runnerId = setting(env, "RUNNER_ID") ?? hostname();
  return [200, { tenant, runnerId, version: env.STAND_IN_VERSION }];
}

async function listInstances({ env }: Backend): Promise<Answer> {
  const namespace = setting(env, "POD_NAMESPACE");
  const host = setting(env, "KUBERNETES_SERVICE_HOST");
  if (!namespace || !host) throw new Error("POD_NAMESPACE or KUBERNETES_SERVICE_HOST is not set");
  const ca = await readFile(`${SERVICE_ACCOUNT}/ca.crt`);
  const token = await readFile(`${SERVICE_ACCOUNT}/token`, "utf8");
  const path = `/apis/core.runink.org/v1alpha1/namespaces/${namespace}/clientinstances`;
  const url = new URL(path, `https://${host}:${env.KUBERNETES_SERVICE_PORT ?? "443"}`);
  const { status, body } = await exchange(url, { ca, headers: { authorization: `Bearer ${token}` } });
  if (status !== 200) throw new Error(`the API server answered ${status}`);

  const { items } = JSON.parse(body.toString()) as {
    items: { metadata: { name: string }; spec?: { app?: string; tenant?: string } }[];
  };
  const ofApp = items.filter(({ spec }) => spec?.app === (setting(env, "RUNINK_APP") ?? "face"));
  return [200, ofApp.map(({ metadata, spec }) => ({ name: metadata.name, tenant: spec?.tenant }))];
}
