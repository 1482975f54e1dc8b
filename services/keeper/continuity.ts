/**
 * Knows whether Litestream has seen every write. Its daemon holds a read transaction, which keeps SQLite from reusing
 * the write-ahead log. Without one, FACE can write pages and begin the log anew, and Litestream 0.5 then goes on without
 * those pages and reports no error. So the keeper holds the log while it waits for the daemon, and distrusts a daemon
 * that has restarted.
 */
import type { Answer, Litestream } from "./litestream.ts";
import type { LocalDatabase } from "./local.ts";

/** The log grows while it is held, so the keeper gives up on a daemon that has not synced for this long. */
const LONGEST_HOLD_MS = 600_000;

export class Continuity {
  readonly #local: LocalDatabase;
  readonly #litestream: Litestream;
  #hold: { since: number; end: () => void } | undefined;
  /** The daemon that took the log over from the keeper, unless another has started since. */
  #trustedDaemon: number | undefined;

  constructor(local: LocalDatabase, litestream: Litestream) {
    this.#local = local;
    this.#litestream = litestream;
  }

  /** Holds the log until the daemon has synced. The caller must know that Litestream has missed nothing so far. */
  hold(): void {
    this.#hold ??= { since: Date.now(), end: this.#local.holdLog() };
    this.#trustedDaemon = undefined;
  }

  release(): void {
    this.#hold?.end();
    this.#hold = undefined;
  }

  /** Call this often, since a daemon that has restarted leaves no trace once it has stopped. */
  isIntact(): boolean {
    const { daemonId } = this.#litestream;
    if (daemonId !== undefined && daemonId !== this.#trustedDaemon) this.#trustedDaemon = undefined;
    return this.#hold !== undefined || this.#trustedDaemon !== undefined;
  }

  /** Has the daemon sync, and then leaves the log to it. */
  async sync(): Promise<Answer> {
    const litestream = this.#litestream;
    const { daemonId } = litestream;
    let answer = await litestream.ask("sync");
    // A repair that was cut short leaves the database closed.
    if (answer.status === 409) answer = await litestream.ask("start").then(() => litestream.ask("sync"));
    if (!this.#hold) return answer;
    const hasSynced = answer.txid !== undefined;
    if (hasSynced) this.#trustedDaemon = daemonId;
    if (hasSynced || Date.now() - this.#hold.since > LONGEST_HOLD_MS) this.release();
    return answer;
  }
}
