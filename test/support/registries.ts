/** Debian's image registry on loopback, with the real `crane` and `cosign` to fill it. */
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect, createServer, type AddressInfo } from "node:net";
import { delimiter, join } from "node:path";
import type { Identity } from "../../lib/pki/certificates.ts";
import { until } from "../../sandbox/cluster/until.ts";
import { ensureImageTools } from "../../sandbox/extras/programs.ts";
import { prepareRegistry, REGISTRY } from "../../sandbox/extras/registry.ts";
import { command, succeeds } from "./command.ts";

export async function startLocalRegistry(folder: string, tls?: Identity) {
  const reserved = createServer().listen(0, "127.0.0.1");
  await once(reserved, "listening");
  const { port } = reserved.address() as AddressInfo;
  reserved.close();
  mkdirSync(folder, { recursive: true });
  const [program, ...args] = await prepareRegistry(folder, `127.0.0.1:${port}`, tls);
  const running = command(program!, args);
  await until("the registry", async () => {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect");
    return socket.destroy();
  });
  const stop = () => {
    running.child.kill("SIGKILL");
    return running;
  };
  return { host: `localhost:${port}`, port, stop };
}

/** Gives the two programs a login for each of `hosts`. Their proxy answers nothing, so they reach only loopback. */
export async function imageTools(folder: string, hosts: string[], ca = "") {
  const auths = Object.fromEntries(hosts.map((host) => [host, { auth: btoa(REGISTRY.login) }]));
  writeFileSync(join(folder, "config.json"), JSON.stringify({ auths }));
  writeFileSync(join(folder, "ca.crt"), ca);
  const bin = await ensureImageTools();
  const env = {
    PATH: bin + delimiter + process.env.PATH,
    DOCKER_CONFIG: folder,
    SSL_CERT_FILE: join(folder, "ca.crt"),
    HTTPS_PROXY: "http://127.0.0.1:9",
    NO_PROXY: "localhost,127.0.0.1",
    TUF_ROOT: join(folder, "sigstore"),
    COSIGN_PASSWORD: "",
  };
  const run = async (program: string, ...args: string[]) =>
    (await succeeds(command(program, args, { cwd: folder, env }))).stdout.trim();
  return {
    bin,
    env,
    crane: (...args: string[]) => run("crane", ...args),

    /** Pushes an image whose one file holds `text`, and gives its digest. */
    async push(image: string, text = image) {
      writeFileSync(join(folder, "content"), text);
      await run("tar", "-cf", "layer.tar", "content");
      return (await run("crane", "append", "--new_layer=layer.tar", `--new_tag=${image}`)).split("@")[1]!;
    },

    /** Gives the public key. */
    async makeKey(name: string) {
      await run("cosign", "generate-key-pair", `--output-key-prefix=${name}`);
      return readFileSync(join(folder, `${name}.pub`), "utf8");
    },

    sign: (key: string, image: string, ...flags: string[]) =>
      run(
        "cosign",
        "sign",
        "--yes",
        `--key=${key}.key`,
        "--use-signing-config=false",
        "--tlog-upload=false",
        ...flags,
        image,
      ),
  };
}
