/** A workload's replica, reached with the Litestream and the config of its own image. */
import { mkdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { requireEnv } from "../../lib/process/env.ts";
import { KEEPER_FILES } from "../../model/face/database/ledger.ts";
import { chainOf, type Chain } from "../keeper/chain.ts";
import { Litestream } from "../keeper/litestream.ts";
import { Replica } from "../keeper/replica.ts";
import { DATABASE, type DatabaseReplica } from "./database.ts";
import type { Vault } from "./vault.ts";

export function openReplica(vault: Vault): DatabaseReplica {
  const { rclone } = vault;
  const database = join(vault.temporary(), DATABASE);
  mkdirSync(dirname(database));
  const tls = requireEnv("OBJECTSTORE_ENDPOINT").startsWith("https://");
  const env = { ...process.env, SQLITE_PATH: database };
  const litestream = new Litestream({ directory: KEEPER_FILES.directory, database, tls, env });
  const { address } = litestream;
  const { endpoint, bucket } = address;

  /** A network plugin may admit a new pod's traffic only after a moment, so a failure is tried again. */
  const chain = async (tries = 4): Promise<Chain> => {
    try {
      return chainOf(await new Replica(address).list());
    } catch (error) {
      if (tries === 1) throw error;
      await sleep(1000);
      return chain(tries - 1);
    }
  };
  return {
    store: { endpoint, bucket, tls },
    chain,
    download: (file) => litestream.restore(bucket, undefined, file),
    async reset(file) {
      const path = `replica:${bucket}/${address.path}`;
      const keys: string[] = [];
      if (await rclone.list(path, ({ key }) => keys.push(key))) await rclone.delete(path, keys);
      else await rclone.makeBucket(path);
      if (file === undefined) return;
      renameSync(file, database);
      await litestream.replicateOnce({ snapshot: true });
    },
  };
}
