/** Debian's image registry on the node's loopback address, which containerd asks over plain HTTP. It needs a login. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Identity } from "../../lib/pki/certificates.ts";
import { until } from "../cluster/until.ts";
import type { Sandbox } from "../sandbox.ts";
import { startOnNode, type Extra } from "./node-network.ts";
import { unpackDebianProgram } from "./programs.ts";

export const REGISTRY = { host: "127.0.0.1:5000", login: "puller:not-a-secret" } as const;

/** The login, with its password under bcrypt. */
const HTPASSWD = "puller:$2b$04$QzsyS92BROOjwxumZkH//uX2PIcIMMOobGLzLIPrHqSjnKfPimu.e";

/** Gives the command of a registry that listens at `addr`, and keeps its images in `folder`. */
export async function prepareRegistry(folder: string, addr: string, identity?: Identity): Promise<string[]> {
  const write = async (name: string, text: string): Promise<string> => {
    await writeFile(join(folder, name), text);
    return join(folder, name);
  };
  const storage = { filesystem: { rootdirectory: join(folder, "images") } };
  const auth = { htpasswd: { realm: "sandbox", path: await write("htpasswd", `${HTPASSWD}\n`) } };
  const tls = identity && {
    certificate: await write("tls.crt", identity.cert),
    key: await write("tls.key", identity.key),
  };
  const config = await write("registry.json", JSON.stringify({ version: "0.1", storage, auth, http: { addr, tls } }));
  return [await unpackDebianProgram("docker-registry"), "serve", config];
}

/** Keeps its images in `folder`. `address` is where the host reaches it. */
export async function startRegistry(sandbox: Sandbox, folder: string): Promise<Extra & { address: string }> {
  const registry = await startOnNode(sandbox, await prepareRegistry(folder, REGISTRY.host));
  const { hostname, port } = new URL(`http://${REGISTRY.host}`);
  const url = await sandbox.exposeAddress(hostname, Number(port));
  await until("the registry", async () => (await fetch(`${url}/v2/`)).status === 401);
  return { ...registry, address: new URL(url).host };
}

export function buildPullSecret(name: string): object {
  const auths = { [REGISTRY.host]: { auth: btoa(REGISTRY.login) } };
  const data = { ".dockerconfigjson": btoa(JSON.stringify({ auths })) };
  return { apiVersion: "v1", kind: "Secret", metadata: { name }, type: "kubernetes.io/dockerconfigjson", data };
}
