/** Reads PEM text. Each function gives undefined for text that does not load. */
import { createPrivateKey, createPublicKey, X509Certificate, type KeyObject } from "node:crypto";

export function readCertificate(pem: string): X509Certificate | undefined {
  return attempt(() => new X509Certificate(pem));
}

export function readPrivateKey(pem: string): KeyObject | undefined {
  return attempt(() => createPrivateKey(pem));
}

export function readPublicKey(pem: string): KeyObject | undefined {
  // Node would also derive one from a private key.
  return /^\s*-----BEGIN PUBLIC KEY-----/.test(pem) ? attempt(() => createPublicKey(pem)) : undefined;
}

function attempt<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}
