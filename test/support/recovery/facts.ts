/**
 * FACE's data as a set of sentences, such as `row 3` or `file face-control-plane/a: 7`. It reads a vault as the manual
 * describes one, with none of the code that wrote it.
 */
import { createDecipheriv, createHash, hkdfSync } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { fingerprintOf } from "../../../model/face/secrets/envelope-key.ts";

export type Facts = ReadonlySet<string>;

export interface StoredObject {
  bytes: Buffer;
  /** The value of its metadata `tag`. */
  tag?: string;
}

export interface SeenBackup {
  id: string;
  /** Undefined while it is unfinished. */
  manifest?: { kind: string; installation: string; image: string; keys: string[]; escrow?: string };
  /** Those that can be read from it. */
  facts: Facts;
  /** Those that its listings name, and that cannot be read. Each is the start of a fact. */
  lost: string[];
  isWhole: boolean;
  /** The keys of the uploads that it counts on. */
  uploads: string[];
}

/** The drill writes only here, in a bucket and on a volume. */
export const FOLDER = "drill";

export const md5 = (bytes: Buffer) => createHash("md5").update(bytes).digest("hex");
export const objectFact = (key: string, { bytes, tag }: StoredObject) => `object ${key}: ${bytes} tagged ${tag}`;
export const fileFact = (workload: string, path: string, text: string) => `file ${workload}/${path}: ${text}`;

const parsed = new WeakMap<Buffer, ReturnType<typeof JSON.parse>>();
const once = (bytes: Buffer, parse: () => unknown) => parsed.get(bytes) ?? parsed.set(bytes, parse()).get(bytes);

/** `sealed` ends with its tag. */
function decrypt(envelopeKey: string, salt: string, purpose: string, nonce: Buffer, sealed: Buffer, context = "") {
  const key = hkdfSync("sha256", Buffer.from(envelopeKey, "base64"), salt, `face-infra backup ${purpose}`, 32);
  const decipher = createDecipheriv("aes-256-gcm", Buffer.from(key), nonce);
  decipher.setAAD(Buffer.from(context)).setAuthTag(sealed.subarray(-16));
  return Buffer.concat([decipher.update(sealed.subarray(0, -16)), decipher.final()]);
}

/** Gives the line with `secret`, what only the key shows of it, and `open`, which decrypts its upload. */
function openLine(text: string, envelopeKeys: readonly string[]) {
  const line = JSON.parse(text);
  if (!line.sealedWith) return { ...line, secret: line, open: (bytes: Buffer) => bytes };
  const key = envelopeKeys.find((candidate) => fingerprintOf(candidate) === line.sealedWith)!;
  const sealed = Buffer.from(line.sealed, "base64");
  const context = `${line.holder} ${line.key} ${line.size} ${line.md5}`;
  const secret = JSON.parse(String(decrypt(key, "", "listing", sealed.subarray(0, 12), sealed.subarray(12), context)));
  return {
    ...line,
    secret,
    open: (bytes: Buffer) => once(bytes, () => decrypt(key, line.key, "upload", Buffer.alloc(12), bytes)),
  };
}

/** `vault` is by key below the folder of the backups. */
export function readVault(
  vault: ReadonlyMap<string, StoredObject>,
  envelopeKeys: readonly string[],
  rowsIn: (database: Buffer) => string[],
) {
  const ids = new Set([...vault.keys()].flatMap((key) => /^backups\/([^/]+)\//.exec(key)?.[1] ?? []));
  return [...ids].sort().map((id): SeenBackup => {
    const text = vault.get(`backups/${id}/manifest.json`)?.bytes;
    const manifest = text && once(text, () => JSON.parse(String(text)));
    const backup = { id, manifest, facts: new Set<string>(), lost: new Array<string>(), uploads: new Array<string>() };
    let hasListings = manifest !== undefined;
    for (const { name } of manifest?.parts ?? []) {
      const [kind, owner] = name.split("/");
      const listing = vault.get(`backups/${id}/${name}.jsonl.gz`)?.bytes;
      hasListings &&= listing !== undefined;
      const lines = (gzipped: Buffer) => String(gunzipSync(gzipped)).split("\n").filter(Boolean);
      for (const entry of listing
        ? once(listing, () => lines(listing).map((line) => openLine(line, envelopeKeys)))
        : []) {
        if (!entry.holder) continue;
        const upload = `data/${name}/${entry.holder}/${entry.key}`;
        const object = vault.get(upload);
        const path = entry.secret.key.split(`${FOLDER}/`)[1];
        backup.uploads.push(upload);
        if (!object || md5(object.bytes) !== entry.md5) {
          backup.lost.push({ database: "row ", bucket: `object ${path}:`, volume: `file ${owner}/${path}:` }[kind]!);
          continue;
        }
        const bytes = entry.open(object.bytes);
        const tag = entry.sealedWith ? JSON.parse(entry.secret.metadata ?? "{}").tag : object.tag;
        if (kind === "database") for (const row of once(bytes, () => rowsIn(bytes))) backup.facts.add(`row ${row}`);
        else if (path)
          backup.facts.add(kind === "bucket" ? objectFact(path, { bytes, tag }) : fileFact(owner, path, String(bytes)));
      }
    }
    return { ...backup, isWhole: hasListings && backup.lost.length === 0 };
  });
}
