/** A real MinIO on loopback, with its built-in KMS. With a certificate, it speaks TLS. */
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { AwsV4Signer } from "aws4fetch";
import type { Identity } from "../../lib/pki/certificates.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { ensureMinio } from "../../sandbox/extras/programs.ts";
import { command } from "./command.ts";

export const MINIO_LOGIN = { accessKeyId: "minio-access-id", secretAccessKey: "minio-secret-0123456789" };
const KMS_KEY = "face-test";

export async function startMinio(folder: string, tls?: Identity, ca?: string) {
  const reserved = createServer().listen(0, "127.0.0.1");
  await once(reserved, "listening");
  const { port } = reserved.address() as AddressInfo;
  reserved.close();
  mkdirSync(join(folder, "certs"));
  if (tls) {
    writeFileSync(join(folder, "certs/public.crt"), tls.cert);
    writeFileSync(join(folder, "certs/private.key"), tls.key);
  }
  const env = {
    HOME: folder,
    MINIO_ROOT_USER: MINIO_LOGIN.accessKeyId,
    MINIO_ROOT_PASSWORD: MINIO_LOGIN.secretAccessKey,
    MINIO_KMS_SECRET_KEY: `${KMS_KEY}:${randomBytes(32).toString("base64")}`,
    MINIO_BROWSER: "off",
    MINIO_UPDATE: "off",
  };
  const args = ["server", `--address=127.0.0.1:${port}`, `--certs-dir=${join(folder, "certs")}`, join(folder, "data")];
  const running = command(await ensureMinio(), args, { env });
  const url = tls ? `https://localhost:${port}` : `http://127.0.0.1:${port}`;
  const { request } = tls ? https : http;

  async function send(method: string, path: string, body = "", more = {}) {
    const headers = { "content-md5": createHash("md5").update(body).digest("base64"), ...more };
    const signed = await new AwsV4Signer({
      ...MINIO_LOGIN,
      service: "s3",
      method,
      url: url + path,
      headers,
      body,
    }).sign();
    const options = {
      method,
      ca,
      family: 4,
      headers: { ...Object.fromEntries(signed.headers), "content-length": Buffer.byteLength(body) },
    };
    const [response] = await once(request(signed.url, options).end(body), "response");
    const answer = await text(response);
    assert.ok(response.statusCode < 300, `${method} ${path}: ${answer}`);
  }

  /** `algorithm` is `AES256` or `aws:kms`. With `isLocked`, Object Lock keeps each version for a day. */
  async function makeBucket(name: string, algorithm: string, isLocked = false) {
    await send("PUT", `/${name}`, "", { "x-amz-bucket-object-lock-enabled": String(isLocked) });
    await send(
      "PUT",
      `/${name}?versioning`,
      "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>",
    );
    const key = algorithm === "aws:kms" ? `<KMSMasterKeyID>${KMS_KEY}</KMSMasterKeyID>` : "";
    const encryption = `<ApplyServerSideEncryptionByDefault><SSEAlgorithm>${algorithm}</SSEAlgorithm>${key}</ApplyServerSideEncryptionByDefault>`;
    await send(
      "PUT",
      `/${name}?encryption`,
      `<ServerSideEncryptionConfiguration><Rule>${encryption}</Rule></ServerSideEncryptionConfiguration>`,
    );
    const retention = "<Rule><DefaultRetention><Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention></Rule>";
    if (isLocked)
      await send(
        "PUT",
        `/${name}?object-lock`,
        `<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>${retention}</ObjectLockConfiguration>`,
      );
  }

  await until("MinIO", () => send("GET", "/").then(() => true), 60_000);
  return { url, makeBucket, stop: () => (running.child.kill("SIGKILL"), running) };
}
