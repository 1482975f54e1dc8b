/** Reads PEM text. Each function gives undefined for text that does not load. */
import { createPrivateKey, X509Certificate, type KeyObject } from "node:crypto";

export function readCertificate(pem: string): X509Certificate | undefined {
  return attempt(() => new X509Certificate(pem));
}

export function readPrivateKey(pem: string): KeyObject | undefined {
  return attempt(() => createPrivateKey(pem));
}

function attempt<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}
