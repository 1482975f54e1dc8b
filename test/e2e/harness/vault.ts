import { generateIdentity, identityToRecipient } from "age-encryption";
import { buildObjectStore } from "../../../model/face/object-store.ts";
import { podOf } from "../../../model/pod/inspect.ts";
import { IMAGE_TAGS } from "../../../sandbox/images/tags.ts";
import { ensureRclone } from "../../../sandbox/tools/cluster-tools.ts";
import { command, succeeds } from "../../support/command.ts";
import { Namespace } from "./namespace.ts";
import type { Stack } from "./stack.ts";

const KEYS = { "access-key": "vault-access-id", "secret-key": "vault-secret-0123456789" };
export const READER = { "access-key": "vault-reader-id", "secret-key": "vault-reader-0123456789" };

/** Runs rclone on this host, with the bundled store of a namespace as the remote `s3:`. */
export async function rcloneOn(space: Namespace, args: string[], input?: string) {
  const keys = (await space.secret("objectstore-creds"))!;
  const ENDPOINT = await space.cluster().expose(space.name, "face-objectd", 9000);
  const remote = {
    TYPE: "s3",
    PROVIDER: "Other",
    ENDPOINT,
    ACCESS_KEY_ID: keys["access-key"],
    SECRET_ACCESS_KEY: keys["secret-key"],
  };
  const env = Object.fromEntries(Object.entries(remote).map(([name, value]) => [`RCLONE_CONFIG_S3_${name}`, value]));
  return (await succeeds(command(await ensureRclone(), [...args, "--config=/dev/null"], { env, input }))).stdout;
}

/** Each object of FACE's two buckets, with the hash of its bytes. */
export async function objectsOf(space: Namespace) {
  const lines = await rcloneOn(space, ["md5sum", "s3:", "--download", "--include=/{core,face}/**"]);
  return lines.split("\n").filter(Boolean).sort();
}

/** A second SeaweedFS in a namespace of its own, with one login that writes and one that reads, and an age key. */
export class Vault extends Namespace {
  identity = "";

  constructor() {
    super("vault");
  }

  /** Gives `face:backup`. */
  async start() {
    await this.create();
    await this.putSecret("objectstore-creds", KEYS);
    const images = {
      image: IMAGE_TAGS.objectStore,
      nodeImage: IMAGE_TAGS.node,
      imagePullPolicy: "IfNotPresent",
    } as const;
    const objects = buildObjectStore({ ...images, namespace: this.name, size: "5Gi" });
    const credentials = [{ accessKey: READER["access-key"], secretKey: READER["secret-key"] }];
    const reader = JSON.stringify({ name: "reader", credentials, actions: ["Read", "List"] });
    const { command } = podOf(objects.at(-1)!)!.initContainers![0]!;
    command![2] = command![2]!.replace("identities = [", `$&${reader}, `);
    await this.apply(...objects);
    this.identity = await generateIdentity();
    const url = `http://face-objectd.${this.name}.svc:9000`;
    return {
      url,
      bucket: "backups",
      prefix: "face",
      image: IMAGE_TAGS.rclone,
      escrowTo: [await identityToRecipient(this.identity)],
      schedule: "0 0 29 2 *",
    };
  }

  async giveKeysTo(stack: Stack) {
    await stack.setSecret("backupAccessKey", KEYS["access-key"]);
    await stack.setSecret("backupSecretKey", KEYS["secret-key"]);
  }

  async giveReaderKeysTo(stack: Stack) {
    await stack.setSecret("backupReaderAccessKey", READER["access-key"]);
    await stack.setSecret("backupReaderSecretKey", READER["secret-key"]);
  }

  rclone(args: string[], input?: string) {
    return rcloneOn(this, args, input);
  }
}
