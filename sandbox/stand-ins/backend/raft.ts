import { once } from "node:events";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { createServer } from "node:tls";
import { proveWritable } from "./appfs.ts";
import { type Mesh, PEERS_ONLY } from "./mesh.ts";
import { type Env, setting } from "./settings.ts";

/**
 * Claims what a voter claims: the lock on its state, and its mTLS port. It runs no consensus.
 * Gives the function that releases both.
 */
export async function startRaft(env: Env, id: string, mesh: Mesh, log: (line: string) => void): Promise<() => void> {
  const peers = setting(env, "RAFT_PEERS")?.split(",");
  const voters = peers?.map((peer) => /^\s*(\d+)@.+:\d+\s*$/.exec(peer)?.[1]);
  const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(setting(env, "RAFT_MTLS_ADDR") ?? "") ?? [];
  if (voters?.includes(undefined)) throw new Error("RAFT_PEERS must list id@host:port");
  if (env.SERVICE_ROLE === "runner" || voters?.includes(id) === false) throw new Error(`node ${id} is not a voter`);
  if (port === undefined) throw new Error("a voter needs RAFT_MTLS_ADDR, as [host]:port");

  const folder = setting(env, "RAFT_DATA_DIR");
  if (folder) await proveWritable(folder);
  else log("raft state is MEMORY-ONLY: RAFT_DATA_DIR is not set");
  // SQLite's lock is the kernel's: it holds against another pod, and ends with this process.
  const state = new DatabaseSync(folder ? join(folder, "state.db") : ":memory:");
  try {
    state.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    const server = mesh.keepCurrent(createServer({ ...mesh.tls, ...PEERS_ONLY }, (peer) => peer.destroy()));
    await once(server.listen({ port: Number(port), ...(host && { host }) }), "listening");
    const release = (): void => {
      server.close();
      state.close();
    };
    server.once("error", release); // also keeps the lock from being garbage-collected while the port is open
    return release;
  } catch (error) {
    state.close();
    throw error;
  }
}
