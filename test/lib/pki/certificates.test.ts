import { describe, it } from "mocha";
import assert from "node:assert/strict";
import { createPrivateKey, X509Certificate } from "node:crypto";
import { createCa, issueLeaf } from "../../../lib/pki/certificates.ts";

const DAY_MS = 86_400_000;
const LEAF = { commonName: "leaf", days: 1 };

describe("certificates", () => {
  it("makes a self-signed P-256 CA with a PKCS#8 key", async () => {
    const ca = await createCa({ commonName: "mesh, inc", days: 30, now: new Date("2030-01-01T00:00:00Z") });
    const cert = new X509Certificate(ca.cert);
    assert.ok(cert.ca && cert.verify(cert.publicKey));
    assert.equal(cert.subject, "CN=mesh\\, inc");
    assert.equal(cert.publicKey.asymmetricKeyDetails?.namedCurve, "prime256v1");
    assert.deepEqual(new Date(cert.validTo), new Date("2030-01-31T00:00:00Z"));
    assert.match(ca.key, /^-----BEGIN PRIVATE KEY-----/);
  });

  for (const type of ["pkcs8", "sec1"] as const) {
    it(`signs a leaf for its hosts with a ${type} CA key`, async () => {
      const ca = await createCa({ commonName: "ca", days: 30 });
      const key = createPrivateKey(ca.key).export({ type, format: "pem" }).toString();
      const leaf = await issueLeaf({ ...ca, key }, { ...LEAF, hosts: ["a.test", "127.0.0.1"] });
      const cert = new X509Certificate(leaf.cert);
      const issuer = new X509Certificate(ca.cert);
      assert.ok(cert.checkIssued(issuer) && cert.verify(issuer.publicKey) && !cert.ca);
      assert.ok(cert.checkPrivateKey(createPrivateKey(leaf.key)));
      assert.equal(cert.subjectAltName, "DNS:a.test, IP Address:127.0.0.1");
    });
  }

  it("ends a leaf when its CA ends", async () => {
    const ca = await createCa({ commonName: "ca", days: 1 });
    const leaf = await issueLeaf(ca, { ...LEAF, days: 10 });
    assert.equal(new X509Certificate(leaf.cert).validTo, new X509Certificate(ca.cert).validTo);
  });

  it("refuses a CA that cannot sign now", async () => {
    const at = (days: number) => createCa({ commonName: "ca", days: 1, now: new Date(Date.now() + days * DAY_MS) });
    const [past, present, future] = await Promise.all([at(-2), at(0), at(2)]);
    await assert.rejects(issueLeaf(past, LEAF), /expired/);
    await assert.rejects(issueLeaf(future, LEAF), /not valid until/);
    await assert.rejects(issueLeaf({ ...present, key: past.key }, LEAF), /does not belong/);
    await assert.rejects(issueLeaf(await issueLeaf(present, LEAF), LEAF), /not a CA/);
  });
});
