import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { type Env, isLaterBuild, secret } from "./settings.ts";

export interface Envelope {
  /** Encrypts with the current key. */
  seal(text: string): Buffer;
  /** Decrypts with the current key or a retired one, and throws if none fits. */
  open(sealed: Uint8Array): string;
}

const NONCE = 12;
const TAG = 16;

export function loadEnvelope(env: Env): Envelope {
  const name = isLaterBuild(env) ? "TIDE_ENVELOPE_KEK" : "CORE_ENVELOPE_KEK";
  const text = secret(env, name);
  if (!text) throw new Error(`${name} is not set`);
  const current = decodeKey(name, text);
  const retired = (secret(env, `${name}_RETIRED`) ?? "").split(/[\s,]+/).filter(Boolean);
  const keys = [current, ...retired.map((key) => decodeKey(`${name}_RETIRED`, key))];

  return {
    seal(plain) {
      const nonce = randomBytes(NONCE);
      const cipher = createCipheriv("aes-256-gcm", current, nonce);
      return Buffer.concat([nonce, cipher.update(plain, "utf8"), cipher.final(), cipher.getAuthTag()]);
    },
    open(sealed) {
      for (const key of keys) {
        const decipher = createDecipheriv("aes-256-gcm", key, sealed.subarray(0, NONCE));
        decipher.setAuthTag(sealed.subarray(-TAG));
        try {
          return Buffer.concat([decipher.update(sealed.subarray(NONCE, -TAG)), decipher.final()]).toString();
        } catch {
          continue; // sealed with another key
        }
      }
      throw new Error("neither the envelope key nor a retired one opens this data");
    },
  };
}

/** Node's decoder skips what it cannot read, so the text is checked first. */
function decodeKey(name: string, text: string): Buffer {
  if (text.length % 4 !== 0 || !/^[A-Za-z0-9+/]+={0,2}$/.test(text)) throw new Error(`${name} is not valid base64`);
  const key = Buffer.from(text, "base64");
  if (key.length !== 32) throw new Error(`${name}: KEK must be 32 bytes, not ${key.length}`);
  return key;
}
