/** Copies the TLS Secrets, and writes the config file that makes Frontier use them. */
import { createPrivateKey, X509Certificate } from "node:crypto";
import { secretValue, type Secret } from "../../lib/kube/types.ts";
import { buildConfigMap, buildTlsCopy } from "../../model/frontier/edge-tls.ts";
import { findTlsFaults } from "../../model/frontier/faults.ts";
import type { Resolved, TlsCopy } from "../../model/frontier/resolve.ts";
import { describeGap } from "../../model/pod/inspect.ts";
import { failOn, keep, StepFailure } from "./step.ts";
import type { Resource, View } from "./view.ts";

/** Every source is checked before any is copied, so running pods keep copies that they can restart with. */
export async function ensureEdgeTls(cluster: Resolved, owner: Resource, view: View): Promise<undefined> {
  failOn(findTlsFaults(cluster));
  const copies = cluster.tlsCopies.map((copy) => buildTlsCopy(copy, cluster.namespace, readSource(copy, view).data));
  for (const copy of copies) await keep(view.secrets, copy, owner, view);
  const configMap = buildConfigMap(cluster);
  if (configMap) await keep(view.configMaps, configMap, owner, view);
}

function readSource({ source: name = "", keys, field }: TlsCopy, view: View): Secret {
  const secret = view.secrets.get(name);
  const lacking = keys.filter((key) => !secret?.data?.[key]);
  if (!secret || lacking.length > 0) {
    const gap = describeGap({ name, exists: secret !== undefined, keys: lacking });
    throw new StepFailure(`${gap}. Create what is missing in this namespace, or correct ${field}.`);
  }
  const flaw = findFlaw(secret, keys);
  if (flaw) throw new StepFailure(`In Secret ${name}, ${flaw}. Replace it.`);
  return secret;
}

/** Frontier skips a pair that does not load, and would pass its probes while it refuses every client. */
function findFlaw(secret: Secret, [certificateKey, privateKeyKey]: TlsCopy["keys"]): string | undefined {
  const read = <T>(key: string, parse: (pem: string) => T): T | undefined => {
    try {
      return parse(secretValue(secret, key) ?? "");
    } catch {
      return undefined;
    }
  };
  const certificate = read(certificateKey, (pem) => new X509Certificate(pem));
  if (!certificate) return `${certificateKey} is not a PEM certificate`;
  if (!privateKeyKey) return undefined;
  const key = read(privateKeyKey, createPrivateKey);
  if (!key) return `${privateKeyKey} is not an unencrypted PEM key`;
  return certificate.checkPrivateKey(key) ? undefined : `${privateKeyKey} is not the key of ${certificateKey}`;
}
