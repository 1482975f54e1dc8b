import "reflect-metadata"; // @peculiar/x509 needs it loaded first
import * as x509 from "@peculiar/x509";
import { createPrivateKey, KeyObject, webcrypto, X509Certificate } from "node:crypto";
import { isIP } from "node:net";

/** A certificate and its private key, both PEM. The keys made here are ECDSA P-256 in PKCS#8. */
export interface Identity {
  readonly cert: string;
  readonly key: string;
}

export interface CaOptions {
  readonly commonName: string;
  /** The lifetime from `now`. Fractions are allowed. */
  readonly days: number;
  /** The time at which the lifetime starts; the present by default. */
  readonly now?: Date;
}

export interface LeafOptions extends CaOptions {
  readonly organization?: string;
  /** DNS names and IP addresses. */
  readonly hosts?: readonly string[];
}

const P256 = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const WEB_CURVES: Partial<Record<string, string>> = { prime256v1: "P-256", secp384r1: "P-384", secp521r1: "P-521" };
const DAY_MS = 86_400_000;
/** Certificates start this early, so that a peer whose clock is behind accepts them. */
const CLOCK_SKEW_MS = 300_000;

/** Makes a self-signed CA that can sign leaves and no further CA. */
export async function createCa({ commonName, days, now = new Date() }: CaOptions): Promise<Identity> {
  const keys = await webcrypto.subtle.generateKey(P256, true, ["sign", "verify"]);
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [commonName] }],
    notBefore: new Date(now.getTime() - CLOCK_SKEW_MS),
    notAfter: new Date(now.getTime() + days * DAY_MS),
    keys,
    signingAlgorithm: P256,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toIdentity(cert, keys.privateKey);
}

/**
 * Signs a leaf that serves as both TLS server and TLS client, and is never valid outside the CA's own validity.
 * The CA's key may be SEC1 or PKCS#8. Rejects a CA that is unreadable, not valid at `now`, or has another's key.
 */
export async function issueLeaf(ca: Identity, options: LeafOptions): Promise<Identity> {
  const { commonName, organization, hosts = [], days, now = new Date() } = options;
  const signingKey = await importSigningKey(ca);
  const issuer = new x509.X509Certificate(ca.cert);
  if (now > issuer.notAfter) throw new Error(`the CA expired at ${issuer.notAfter.toISOString()}`);
  if (now < issuer.notBefore) throw new Error(`the CA is not valid until ${issuer.notBefore.toISOString()}`);

  const keys = await webcrypto.subtle.generateKey(P256, true, ["sign", "verify"]);
  const names = hosts.map((value) => ({ type: isIP(value) ? ("ip" as const) : ("dns" as const), value }));
  const cert = await x509.X509CertificateGenerator.create({
    subject: [...(organization ? [{ O: [organization] }] : []), { CN: [commonName] }],
    issuer: issuer.subjectName,
    notBefore: new Date(Math.max(now.getTime() - CLOCK_SKEW_MS, issuer.notBefore.getTime())),
    notAfter: new Date(Math.min(now.getTime() + days * DAY_MS, issuer.notAfter.getTime())),
    publicKey: keys.publicKey,
    signingKey,
    signingAlgorithm: P256,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return toIdentity(cert, keys.privateKey);
}

function importSigningKey(ca: Identity): Promise<webcrypto.CryptoKey> {
  const cert = new X509Certificate(ca.cert);
  const key = createPrivateKey(ca.key);
  const namedCurve = WEB_CURVES[key.asymmetricKeyDetails?.namedCurve ?? ""];
  if (!cert.ca) throw new Error("the certificate is not a CA");
  if (!cert.checkPrivateKey(key)) throw new Error("the key does not belong to the CA certificate");
  if (!namedCurve) throw new Error("the CA key is not an ECDSA key on a NIST curve");
  const der = key.export({ type: "pkcs8", format: "der" });
  return webcrypto.subtle.importKey("pkcs8", der, { name: "ECDSA", namedCurve }, false, ["sign"]);
}

function toIdentity(cert: x509.X509Certificate, key: webcrypto.CryptoKey): Identity {
  return {
    cert: `${cert.toString("pem")}\n`,
    key: KeyObject.from(key).export({ type: "pkcs8", format: "pem" }).toString(),
  };
}
