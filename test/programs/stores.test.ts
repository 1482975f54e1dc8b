import { after, before, describe, it } from "mocha";
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { createCa, issueLeaf, type Identity } from "../../lib/pki/certificates.ts";
import { idAt } from "../../model/face/backup/manifest.ts";
import { ensureRclone } from "../../sandbox/tools/cluster-tools.ts";
import { Catalog } from "../../services/backup/catalog.ts";
import { Keyring } from "../../services/backup/keyring.ts";
import { restorePart, savePart, saveSealedPart } from "../../services/backup/part.ts";
import { Rclone } from "../../services/backup/rclone.ts";
import { removeBackups } from "../../services/backup/remove.ts";
import { list, probe } from "../../services/backup/requests.ts";
import { MANIFEST, Vault } from "../../services/backup/vault.ts";
import { manifestOf } from "../support/manifests.ts";
import { S3StandIn, type Habits } from "../support/s3-stand-in.ts";
import { MINIO_LOGIN, startMinio } from "../support/minio.ts";

const newKey = () => randomBytes(32).toString("base64");
const KEY = newKey();
const OBJECTS = { empty: "", "payroll/ünï [2027]*.txt": "salaries", unchanged: "still here" };

describe("backups, with the real rclone", () => {
  const folder = mkdtempSync(join(tmpdir(), "face-stores-"));
  const stops = new Array<() => unknown>();
  let ca: Identity, tls: Identity;
  let clock = Date.now();

  /** One installation with two buckets, `<store>-plain` and `<store>-sealed`, whose backups go to `bucket`. */
  async function open(url: string, { store = "core", bucket = "backups", keys = [KEY], env = {} } = {}) {
    const logins = ["BACKUP", "OBJECTSTORE"].flatMap((login) => [
      [`${login}_ACCESS_KEY`, MINIO_LOGIN.accessKeyId],
      [`${login}_SECRET_KEY`, MINIO_LOGIN.secretAccessKey],
    ]);
    const all = {
      BACKUP_URL: url,
      OBJECTSTORE_ENDPOINT: url,
      SSL_CERT_FILE: join(folder, "ca.crt"),
      ...Object.fromEntries(logins),
      ...env,
    };
    const rclone = new Rclone(all, await ensureRclone());
    const vault = new Vault(rclone, `vault:${bucket}/face`, folder, { progress: () => {}, keyring: new Keyring(keys) });
    const trees = ["plain", "sealed"].map((kind) => ({ name: `bucket/${kind}`, path: `store:${store}-${kind}` }));

    async function put(objects: Record<string, string>, tag: string) {
      const local = mkdtempSync(join(folder, "objects-"));
      const moves = Object.entries(objects).map(([to, content], index) => {
        writeFileSync(join(local, String(index)), content);
        return { from: String(index), to, metadata: { tag, "content-type": "text/csv" } };
      });
      for (const { path } of trees) await rclone.copyEach(local, path, moves);
    }
    const read = () =>
      Promise.all(
        trees.map(async ({ path }) => {
          const found: string[] = [];
          await rclone.list(path, ({ key }) => found.push(key));
          return [await rclone.hash(path, found), await rclone.metadata(path, found)];
        }),
      );
    async function backUp() {
      const id = idAt(new Date((clock += 1000)), "abcd");
      const base = { previous: (await Catalog.fetch(vault)).backups.at(-1)?.manifest, damaged: [], isStrict: true };
      const parts = [await savePart(vault, trees[0]!, id, base), await saveSealedPart(vault, trees[1]!, id, base)];
      await vault.write(id, MANIFEST, manifestOf(id, parts));
      return { id, parts, copiedBytes: parts[0]!.copiedBytes + parts[1]!.copiedBytes };
    }
    async function restore({ id, parts }, options = {}) {
      for (const [index, tree] of trees.entries()) await restorePart(vault, tree, id, parts[index], options);
    }
    const states = async () => (await list(vault, { do: "list" })).backups.map(({ state }) => state);
    return { vault, put, read, backUp, restore, states };
  }

  /** Backs up twice, changes the objects, and restores them. Gives the first backup. */
  async function roundTrip({ put, read, backUp, restore, states }: Awaited<ReturnType<typeof open>>) {
    await put(OBJECTS, "confidential");
    const expected = await read();
    const first = await backUp();
    const second = await backUp();
    assert.deepEqual([second.copiedBytes, await states()], [0, ["good", "good"]]);
    await put({ "payroll/ünï [2027]*.txt": "changed", empty: "filled", later: "new" }, "later");
    await restore(second);
    assert.deepEqual(await read(), expected);
    return first;
  }

  async function standIn(habits: Habits = {}) {
    const s3 = new S3StandIn(habits);
    stops.push(() => s3.stop());
    return { s3, url: await s3.start(tls) };
  }

  before(async () => {
    ca = await createCa({ commonName: "stores", days: 1 });
    tls = await issueLeaf(ca, { commonName: "store", hosts: ["localhost"], days: 1 });
    writeFileSync(join(folder, "ca.crt"), ca.cert);
  });
  after(async () => {
    for (const stop of stops) await stop();
    rmSync(folder, { recursive: true });
  });

  describe("between two buckets of a real MinIO, over TLS and with versions", () => {
    let minio: Awaited<ReturnType<typeof startMinio>>;
    before(async () => {
      minio = await startMinio(folder, tls, ca.cert);
      stops.push(minio.stop);
    });

    async function openWith(store: string, algorithm: string, isLocked: boolean) {
      for (const kind of ["plain", "sealed"]) await minio.makeBucket(`${store}-${kind}`, algorithm);
      await minio.makeBucket(`${store}.backups`, algorithm, isLocked);
      return open(minio.url, { store, bucket: `${store}.backups` });
    }

    it("work under SSE-S3, and are pruned", async () => {
      const rig = await openWith("aes", "AES256", false);
      const { id } = await roundTrip(rig);
      assert.deepEqual(await removeBackups(rig.vault, await Catalog.fetch(rig.vault), [id]), {
        removed: [id],
        locked: [],
      });
      assert.deepEqual(await rig.states(), ["good"]);
    });

    it("work under SSE-KMS and Object Lock, are left by pruning, and outlast whoever deletes them with the same keys", async () => {
      const rig = await openWith("kms", "aws:kms", true);
      const { vault } = rig;
      const backup = await roundTrip(rig);
      const { removed, locked } = await removeBackups(vault, await Catalog.fetch(vault), [backup.id]);
      assert.deepEqual([removed, await rig.states()], [[], ["good", "good"]]);
      assert.match(locked[0]!.why, /^Object Lock keeps it, by a retention until 20/);

      const expected = await rig.read();
      const beforeTheft = new Date().toISOString();
      const everything = new Array<string>();
      await sleep(1000);
      await vault.rclone.list(vault.root, ({ key }) => everything.push(key));
      await vault.rclone.delete(vault.root, everything);
      await rig.put({ unchanged: "ransom" }, "thief");
      assert.deepEqual(await rig.states(), []);
      const earlier = await open(minio.url, {
        store: "kms",
        bucket: "kms.backups",
        env: { RCLONE_CONFIG_VAULT_VERSION_AT: beforeTheft },
      });
      assert.deepEqual(await earlier.states(), ["good", "good"]);
      await earlier.restore(backup);
      assert.deepEqual(await rig.read(), expected);
    });
  });

  describe("to a stand-in", () => {
    it("for AWS, with SSE-KMS on both sides and Object Lock, cost no request for an object that has not changed", async () => {
      const { s3, url } = await standIn({
        kmsBuckets: ["core-plain", "core-sealed", "backups"],
        needsChecksums: true,
        location: "eu-west-1",
      });
      const rig = await open(url, { env: { BACKUP_REGION: "eu-west-1" } });
      await rig.vault.rclone.makeBucket(rig.vault.root);
      await roundTrip(rig);
      await rig.backUp();
      s3.requests.length = 0;
      await rig.backUp();
      await rig.states();
      assert.deepEqual(
        s3.requests.filter((request) => /unchanged|payroll|empty|\/[0-9a-f]{32}$/.test(request)),
        [],
      );
    });

    const SERVICES: Record<string, [Habits, region: string]> = {
      "Google Cloud Storage": [
        { isGoogle: true, location: "EU", deletionRefusal: [403, "RetentionPolicyNotMet"] },
        "EU",
      ],
      "Cloudflare R2": [{ location: "", deletionRefusal: [409, "ObjectLockedByBucketPolicy"] }, "auto"],
      Ceph: [{ location: "", deletionRefusal: [403, "AccessDenied"] }, "us-east-1"],
    };
    for (const [name, [habits, region]] of Object.entries(SERVICES)) {
      it(`for ${name}, make their bucket, and stay whole where it refuses to delete`, async () => {
        const { url } = await standIn(habits);
        const store = await standIn();
        const { vault, put, backUp, states } = await open(url, {
          env: { BACKUP_REGION: region, OBJECTSTORE_ENDPOINT: store.url },
        });
        await vault.rclone.makeBucket(vault.root);
        await put(OBJECTS, "tag");
        const { id } = await backUp();
        const { locked } = await removeBackups(vault, await Catalog.fetch(vault), [id]);
        assert.deepEqual([locked, await states()], [[{ id, why: "the store refuses to delete it" }], ["good"]]);
      });
    }

    it("show it no name, byte or metadata of a bucket that they encrypt, list without a key, and outlast a rotation", async () => {
      const { s3, url } = await standIn();
      const rig = await open(url);
      await rig.put(
        { ...OBJECTS, ["x".repeat(900)]: "long", "unchanged/below": "a folder of a file's name" },
        "confidential",
      );
      const expected = await rig.read();
      const backup = await rig.backUp();
      const seen = [...s3.objects].filter(([path]) => /^backups\/.*sealed/.test(path));
      const all = seen.map(
        ([path, { bytes, metadata }]) =>
          path + JSON.stringify(metadata) + (path.endsWith(".gz") ? gunzipSync(bytes) : bytes),
      );
      assert.equal(seen.length, 6);
      assert.doesNotMatch(all.join(), /payroll|salaries|unchanged|still here|confidential|csv|xxxxxxxx/);

      const keyless = await open(url, { keys: [] });
      assert.deepEqual(await keyless.states(), ["good"]);
      await keyless.restore(backup, { onlyRead: true });
      await assert.rejects(keyless.restore(backup), /is sealed with the key sha256:\w+, which the stack does not have/);

      const rotated = await open(url, { keys: [newKey(), KEY] });
      const second = await rotated.backUp();
      for (const path of s3.objects.keys()) if (path.startsWith("core-")) s3.objects.delete(path);
      await rotated.restore(second);
      assert.deepEqual([second.copiedBytes, await rig.read()], [0, expected]);
    });

    for (const kind of ["IRSA", "EKS Pod Identity"]) {
      it(`log in under ${kind}, with a stand-in for what gives the credentials`, async () => {
        const token = join(folder, "token");
        writeFileSync(token, "token-of-the-pod");
        const issuer = createServer(async (request, response) => {
          const given =
            request.headers.authorization ?? new URLSearchParams(await text(request)).get("WebIdentityToken");
          if (given !== readFileSync(token, "utf8")) return response.writeHead(403).end();
          const credentials = {
            AccessKeyId: "ASIAOFTHEROLE",
            SecretAccessKey: "secret",
            Expiration: "2099-01-01T00:00:00Z",
          };
          if (request.method === "GET") return response.end(JSON.stringify({ ...credentials, Token: "session" }));
          const xml = Object.entries({ ...credentials, SessionToken: "session" }).map(
            ([name, value]) => `<${name}>${value}</${name}>`,
          );
          const action = "AssumeRoleWithWebIdentity";
          response.end(
            `<${action}Response><${action}Result><Credentials>${xml.join("")}</Credentials></${action}Result></${action}Response>`,
          );
        }).listen(0, "127.0.0.1");
        stops.push(() => issuer.close());
        await once(issuer, "listening");
        const address = `http://127.0.0.1:${(issuer.address() as AddressInfo).port}`;
        const injected =
          kind === "IRSA"
            ? {
                AWS_ROLE_ARN: "arn:aws:iam::111122223333:role/face",
                AWS_WEB_IDENTITY_TOKEN_FILE: token,
                AWS_ENDPOINT_URL_STS: address,
              }
            : { AWS_CONTAINER_CREDENTIALS_FULL_URI: address, AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: token };
        const { url } = await standIn({ accessKey: "ASIAOFTHEROLE" });
        const keyless = {
          BACKUP_ACCESS_KEY: undefined,
          BACKUP_SECRET_KEY: undefined,
          BACKUP_WORKLOAD_IDENTITY: "true",
        };
        assert.deepEqual(await probe((await open(url, { env: { ...keyless, ...injected } })).vault), {
          hasBucket: true,
        });
        await assert.rejects(probe((await open(url)).vault), /InvalidAccessKeyId/);
      });
    }
  });
});
