/**
 * Encrypts what a backup has of a volume, a database or a bucket that FACE does not encrypt itself. Each key is derived
 * from an envelope key with HKDF-SHA-256, and the cipher is AES-256-GCM.
 */
import { createCipheriv, createDecipheriv, createHash, hkdfSync, randomBytes, type Hash } from "node:crypto";
import { appendFileSync, statSync, truncateSync } from "node:fs";
import { fingerprintOf } from "../../model/face/secrets/envelope-key.ts";
import { overwrite, readChunks } from "./chunks.ts";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
/** An upload is this much longer than its files together. */
export const TAG_BYTES = 16;
/** Each upload has a key of its own, so its nonce need not differ. */
const ZERO_NONCE = Buffer.alloc(NONCE_BYTES);
/** A text is padded to a multiple of this, so that its length says little about a name's. */
const TEXT_BLOCK = 64;

export interface SealedUpload {
  upload: string;
  sealedWith: string;
  /** `uploadSize` and `md5` describe the encrypted bytes. */
  uploadSize: number;
  md5: string;
}

export class Keyring {
  /** The keys by fingerprint, with the current key first. */
  readonly #keys = new Map<string, { envelope: Buffer; listing: Buffer }>();

  /** Each key is base64 text, as FACE takes it. */
  constructor(envelopeKeys: readonly string[]) {
    for (const key of envelopeKeys) {
      const fingerprint = fingerprintOf(key);
      const envelope = Buffer.from(key, "base64");
      if (fingerprint) this.#keys.set(fingerprint, { envelope, listing: derive(envelope, "", "listing") });
    }
  }

  get fingerprints(): string[] {
    return [...this.#keys.keys()];
  }

  /** The fingerprint of the key that seals what is new. */
  get current(): string {
    const [fingerprint] = this.#keys.keys();
    if (!fingerprint) throw new Error("There is no envelope key to encrypt the backup with.");
    return fingerprint;
  }

  has(fingerprint: string): boolean {
    return this.#keys.has(fingerprint);
  }

  /** Encrypts a text. `context` is authenticated but not encrypted, and `openText` needs the same one. */
  sealText(fingerprint: string, json: string, context: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const padded = Buffer.alloc(Math.ceil(Buffer.byteLength(json) / TEXT_BLOCK) * TEXT_BLOCK, " ");
    padded.write(json);
    const cipher = createCipheriv(CIPHER, this.#keyOf(fingerprint).listing, nonce).setAAD(Buffer.from(context));
    return Buffer.concat([nonce, cipher.update(padded), cipher.final(), cipher.getAuthTag()]).toString("base64");
  }

  openText(fingerprint: string, sealed: string, context: string): string {
    const bytes = Buffer.from(sealed, "base64");
    const decipher = createDecipheriv(CIPHER, this.#keyOf(fingerprint).listing, bytes.subarray(0, NONCE_BYTES));
    decipher.setAAD(Buffer.from(context)).setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
  }

  /** Encrypts `chunks` over the start of `file`, which they may come from. No other upload may have the same name. */
  async sealFile(file: string, upload: string, chunks: AsyncIterable<Buffer>): Promise<SealedUpload> {
    const sealedWith = this.current;
    const cipher = createCipheriv(CIPHER, this.#uploadKey(sealedWith, upload), ZERO_NONCE);
    const hash = createHash("md5");
    await overwrite(file, chunks, (chunk) => hashed(hash, cipher.update(chunk)));
    appendFileSync(file, hashed(hash, Buffer.concat([cipher.final(), cipher.getAuthTag()])));
    return { upload, sealedWith, uploadSize: statSync(file).size, md5: hash.digest("hex") };
  }

  /** Decrypts `file` in place. It gives false if that is not what was sealed as `upload`, and it must then not be used. */
  async openFile(file: string, upload: string, sealedWith: string): Promise<boolean> {
    const length = statSync(file).size - TAG_BYTES;
    if (length < 0) return false;
    const decipher = createDecipheriv(CIPHER, this.#uploadKey(sealedWith, upload), ZERO_NONCE);
    decipher.setAuthTag(Buffer.concat(await Array.fromAsync(readChunks(file, length))));
    await overwrite(file, readChunks(file, 0, length), (chunk) => decipher.update(chunk));
    truncateSync(file, length);
    try {
      decipher.final();
      return true;
    } catch {
      return false;
    }
  }

  #uploadKey(fingerprint: string, upload: string): Buffer {
    return derive(this.#keyOf(fingerprint).envelope, upload, "upload");
  }

  #keyOf(fingerprint: string): { envelope: Buffer; listing: Buffer } {
    const key = this.#keys.get(fingerprint);
    if (!key) throw new Error(`The backup is sealed with the key ${fingerprint}, which the stack does not have.`);
    return key;
  }
}

function derive(envelope: Buffer, salt: string, purpose: string): Buffer {
  return Buffer.from(hkdfSync("sha256", envelope, salt, `face-infra backup ${purpose}`, 32));
}

function hashed(hash: Hash, chunk: Buffer): Buffer {
  hash.update(chunk);
  return chunk;
}
