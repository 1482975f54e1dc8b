/** Asks image registries through `crane` and `cosign`, which use the logins of Docker's config. */
import { execFile } from "node:child_process";
import { inParallel } from "./parallel.ts";
import { messageOf } from "./process/log.ts";

/** Copies take as long as they take. Any other call ends after this time. */
const QUERY_MS = 60_000;

export const QUERIES_AT_ONCE = 8;

/** The registry has answered that it lacks an image or a repository. */
class NotInRegistry extends Error {}

const FIXES: [RegExp, string][] = [
  [/UNAUTHORIZED|DENIED|code 40[13]/, "Log in with docker login or crane auth login."],
  [/TOOMANYREQUESTS|code 429/, "The registry limits requests. Log in to it, or try again later."],
  [/x509:/, "Name the file of the registry's CA in SSL_CERT_FILE."],
  [/dial tcp/, "Check that the registry is up, and that this machine reaches it."],
];

function run(
  program: "crane" | "cosign",
  args: readonly string[],
  { timeout = QUERY_MS, env = {} } = {},
): Promise<string> {
  return new Promise((resolve, reject) => {
    const options = { timeout, env: { ...process.env, ...env }, maxBuffer: 2 ** 27 };
    execFile(program, args, options, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (error.code === "ENOENT")
        reject(
          new Error(`${program} is not on the PATH. Install it, as with: conda install -c conda-forge ${program}`),
        );
      else if (error.killed) reject(new Error(`The registry gave no answer within ${timeout / 1000} s.`));
      else reject(failureIn(stderr));
    });
  });
}

function failureIn(stderr: string): Error {
  // The query of a URL may hold a signature that gives access to a blob.
  const said = (/^Error: (.*)/m.exec(stderr)?.[1] ?? stderr.trim()).replace(/\?[^\s":]+/g, "");
  const fix = FIXES.find(([pattern]) => pattern.test(said))?.[1];
  const message = `${said.replace(/\.$/, "")}.${fix ? ` ${fix}` : ""}`;
  return /MANIFEST_UNKNOWN|NAME_UNKNOWN|NOT_FOUND|code 404/.test(said)
    ? new NotInRegistry(message)
    : new Error(message);
}

/** For an image of several platforms, this is the digest of its index. */
export async function resolveDigest(image: string): Promise<string> {
  return (await run("crane", ["digest", image])).trim();
}

export function findDigest(image: string): Promise<string | undefined> {
  return resolveDigest(image).catch((error: unknown) => {
    if (error instanceof NotInRegistry) return undefined;
    throw error;
  });
}

export async function listTags(repository: string): Promise<string[]> {
  return (await run("crane", ["ls", repository])).split("\n").filter(Boolean);
}

/** A signature or an attestation. It has a tag if cosign stored it in its older way, and is otherwise a referrer. */
export interface Attachment {
  digest: string;
  tag?: string;
}

/** Lists what is attached to an image, and to each of its platforms. */
export async function listAttachments(repository: string, digest: string): Promise<Attachment[]> {
  const manifest = await run("crane", ["manifest", `${repository}@${digest}`]);
  const { manifests = [] } = JSON.parse(manifest) as { manifests?: { digest: string }[] };
  const subjects = [digest, ...manifests.map((platform) => platform.digest)];
  const trees = await inParallel(subjects, QUERIES_AT_ONCE, (subject) =>
    run("cosign", ["tree", `${repository}@${subject}`]),
  );
  const text = trees.join("\n");
  const referrers = [...new Set(text.match(/(?<=@)sha256:[0-9a-f]{64}/g))].filter((found) => !subjects.includes(found));
  const tags = [...new Set(text.match(/(?<=:)sha256-[0-9a-f]{64}\.\w+/g))];
  const tagged = await inParallel(tags, QUERIES_AT_ONCE, async (tag) => ({
    tag,
    digest: await resolveDigest(`${repository}:${tag}`),
  }));
  return [...referrers.map((referrer) => ({ digest: referrer })), ...tagged];
}

/** `copy` takes two references. `pull` writes an OCI layout into a folder, and `push` reads one. */
export async function transfer(command: "copy" | "pull" | "push", from: string, to: string): Promise<void> {
  await run("crane", [command, ...(command === "pull" ? ["--format=oci"] : []), from, to], { timeout: 0 });
}

export async function setTag(image: string, tag: string): Promise<void> {
  await run("crane", ["tag", image, tag]);
}

export interface SignedImage {
  image: string;
  signer: { key?: string; identity?: string; issuer?: string };
}

/** Gives a sentence for each image that is not shown to be signed by its signer. */
export async function verifySignatures(images: readonly SignedImage[]): Promise<string[]> {
  const faults = await inParallel(images, QUERIES_AT_ONCE, verifySignature);
  return faults.filter((fault) => fault !== undefined);
}

async function verifySignature({ image, signer }: SignedImage): Promise<string | undefined> {
  if (!image.includes("@"))
    return `${image} is a tag, which could move after its signature was verified. Run facectl images pin.`;
  const { key, identity = "", issuer = "" } = signer;
  const pattern = identity.replace(/[\\^$.+?()[\]{}|]/g, "\\$&").replaceAll("*", ".*");
  // A key is trusted by itself, so it needs no public log, and no route to the internet.
  const flags = key
    ? ["--key=env://FACE_SIGNER_KEY", "--private-infrastructure"]
    : [`--certificate-identity-regexp=^${pattern}$`, `--certificate-oidc-issuer=${issuer}`];
  try {
    await run("cosign", ["verify", ...flags, image], { env: { FACE_SIGNER_KEY: key } });
    return undefined;
  } catch (error) {
    const said = messageOf(error);
    if (said.startsWith("no signatures found")) return `${image} has no signature. Sign it, or mirror its signature.`;
    return said.startsWith("no matching")
      ? `${image} is not signed by the signer that face:signatures names. cosign says: ${said}`
      : `The signature of ${image} could not be verified: ${said}`;
  }
}
