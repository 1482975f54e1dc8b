/** The Lease that lets one run at a time change anything, and on which a run records its progress. */
import { setTimeout as sleep } from "node:timers/promises";
import { hasStatus, type KubeClient, type KubeObject } from "../../lib/kube/client.ts";
import { retryOnConflict } from "../../lib/kube/conflict.ts";
import { findEnding, podsOfJob } from "../../lib/kube/run-pod.ts";
import { RestoreRefusal } from "../../model/face/backup/restore-record.ts";
import { BACKUP_LEASE, fieldsWithState, stateOn, type BackupState } from "../../model/face/backup/state.ts";
import { NAMES } from "../../model/face/contract.ts";
import { LEASES, leaseTimeOf } from "../../model/face/database/ledger.ts";

const RENEW_MS = 10_000;
/** A run that cannot renew the lock gives up before another run may take it over. */
const GIVE_UP_MS = 35_000;
const TAKE_OVER_MS = 50_000;
/** A hold lasts long enough for the operator to see that a checkpoint succeeded, and start the new release. */
const HOLD_MS = 90_000;

type Lease = KubeObject & { spec?: { holderIdentity?: string; renewTime?: string } };

export class Lock {
  /** The uid of this run's Job. */
  readonly holder: string;
  /** `renew` calls this. If it throws a `RestoreRefusal`, the run has no more reason to go on. */
  guard: (state: BackupState) => void = () => undefined;
  readonly #client: KubeClient;
  readonly #namespace: string;
  #renewal: NodeJS.Timeout | undefined;

  constructor(client: KubeClient, namespace: string, holder: string) {
    this.#client = client;
    this.#namespace = namespace;
    this.holder = holder;
  }

  /** Waits for its turn, and calls `onWait` if it has to. It aborts `stop` once the run must not go on. */
  async take(stop: AbortController, onWait: () => void): Promise<void> {
    // Clocks may differ, so another run's lock lapses only after this process has seen it unchanged for a while.
    let seen: { renewTime?: string; at: number } | undefined;
    for (;;) {
      const lease = await this.#read();
      const { holderIdentity, renewTime } = lease.spec ?? {};
      const hasLapsed = seen !== undefined && seen.renewTime === renewTime && Date.now() - seen.at >= TAKE_OVER_MS;
      if (!holderIdentity || hasLapsed || (await this.#hasEnded(holderIdentity))) {
        try {
          await this.#write(lease, stateOn(lease), this.holder);
          this.#keepRenewing(stop);
          return;
        } catch (error) {
          if (!hasStatus(error, 409)) throw error;
        }
      }
      if (!seen) onWait();
      if (!seen || seen.renewTime !== renewTime) seen = { renewTime, at: Date.now() };
      await sleep(1000, undefined, { signal: stop.signal });
    }
  }

  /** Gives the state, and fails unless the run still has the lock and a reason to go on. */
  renew(): Promise<BackupState> {
    return this.update((state) => {
      this.guard(state);
      return state;
    });
  }

  /** A compare-and-swap, which gives the new state. It also renews the lock and this run's hold. */
  update(change: (state: BackupState) => BackupState): Promise<BackupState> {
    return this.#swap(change, this.holder);
  }

  async release(): Promise<void> {
    clearInterval(this.#renewal);
    await this.#swap((state) => state, undefined);
  }

  #keepRenewing(stop: AbortController): void {
    let renewedAt = Date.now();
    this.#renewal = setInterval(() => {
      if (Date.now() - renewedAt > GIVE_UP_MS)
        stop.abort(new Error("The run has lost its lock, since it could not renew it."));
      this.renew().then(
        () => (renewedAt = Date.now()),
        (error: unknown) => error instanceof RestoreRefusal && stop.abort(error),
      );
    }, RENEW_MS);
    stop.signal.addEventListener("abort", () => clearInterval(this.#renewal));
  }

  /** Whether the Job that holds the lock has ended. A run that was killed cannot release the lock itself. */
  async #hasEnded(job: string): Promise<boolean> {
    const pods = await podsOfJob(this.#client, this.#namespace, job);
    return pods.every((pod) => findEnding(pod, NAMES.backup));
  }

  #swap(change: (state: BackupState) => BackupState, nextHolder: string | undefined): Promise<BackupState> {
    return retryOnConflict(async () => {
      const lease = await this.#read();
      if (lease.spec?.holderIdentity !== this.holder) throw new Error("Another run has taken the lock.");
      const state = change(stateOn(lease));
      if (state.hold?.by === this.holder) state.hold.until = new Date(Date.now() + HOLD_MS).toISOString();
      await this.#write(lease, state, nextHolder);
      return state;
    });
  }

  async #read(): Promise<Lease> {
    const lease = await this.#client.get<Lease>({ ...LEASES, namespace: this.#namespace }, BACKUP_LEASE);
    if (!lease) throw new Error(`Lease ${BACKUP_LEASE} is gone. Put it back with facectl up --refresh.`);
    return lease;
  }

  async #write(lease: Lease, state: BackupState, holderIdentity: string | undefined): Promise<void> {
    const fields = {
      ...fieldsWithState(lease, state),
      "/spec": { holderIdentity, renewTime: leaseTimeOf(new Date()) },
    };
    await this.#client.replaceFields({ ...LEASES, namespace: this.#namespace }, lease, fields);
  }
}
