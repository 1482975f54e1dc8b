import { generateKeyPairSync, randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createCa, issueLeaf } from "../../lib/pki/certificates.ts";
import { API_SERVICE_IP, CLUSTER_DOMAIN, NODE_IP, SECOND_NODE } from "./addresses.ts";

const DAYS = 3650;
const API_NAMES = ["kubernetes.default", "kubernetes.default.svc", `kubernetes.default.svc.${CLUSTER_DOMAIN}`];

/** Makes a cluster's certificates, signing key and admin token in `folder`, unless it has them. The CA key is dropped. */
export async function ensureCredentials(folder: string): Promise<void> {
  if (existsSync(folder)) return;
  const ca = await createCa({ commonName: "face-sandbox", days: DAYS });
  const api = await issueLeaf(ca, {
    commonName: "kube-apiserver",
    organization: "system:masters", // it is also the API server's client certificate at the kubelet
    hosts: ["127.0.0.1", NODE_IP, API_SERVICE_IP, ...API_NAMES],
    days: DAYS,
  });
  const kubelet = await issueLeaf(ca, { commonName: "kubelet", hosts: [NODE_IP, SECOND_NODE.ip], days: DAYS });
  const token = randomBytes(24).toString("hex");
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const files = {
    "ca.crt": ca.cert,
    "api.crt": api.cert,
    "api.key": api.key,
    "kubelet.crt": kubelet.cert,
    "kubelet.key": kubelet.key,
    "service-account.key": privateKey.export({ type: "sec1", format: "pem" }),
    token,
    "tokens.csv": `${token},admin,admin,system:masters\n`,
  };
  const draft = `${folder}.draft`;
  await mkdir(draft, { recursive: true, mode: 0o700 });
  for (const [name, text] of Object.entries(files)) await writeFile(join(draft, name), text, { mode: 0o600 });
  await rename(draft, folder);
}
