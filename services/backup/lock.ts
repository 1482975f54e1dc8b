/** The Lease that lets one run at a time change anything, and on which a run says what it has come to. */
import { setTimeout as sleep } from "node:timers/promises";
import { hasStatus, type Collection, type KubeClient, type KubeObject } from "../../lib/kube/client.ts";
import { BACKUP_LEASE, STATE_ANNOTATION, stateOn, type BackupState } from "../../model/face/backup/state.ts";
import { LEASES, leaseTimeOf } from "../../model/face/ledger.ts";
import { progress } from "./report.ts";

const RENEW_MS = 10_000;
/** A run gives up sooner than another takes its place. */
const [GIVE_UP_MS, TAKE_OVER_MS] = [35_000, 50_000];
/** For the operator to see that a checkpoint has succeeded, and to start the new release. */
const HOLD_MS = 90_000;

type Lease = KubeObject & { spec?: { holderIdentity?: string; renewTime?: string } };

export class Lock {
  readonly #client: KubeClient;
  readonly #collection: Collection;
  /** The uid of this run's Job. */
  readonly holder: string;
  #renewal: NodeJS.Timeout | undefined;

  constructor(client: KubeClient, namespace: string, holder: string) {
    [this.#client, this.#collection, this.holder] = [client, { ...LEASES, namespace }, holder];
  }

  /** Waits for its turn. `onLost` is called if the lock can no longer be known to be this run's. */
  async take(signal: AbortSignal, onLost: (error: Error) => void): Promise<BackupState> {
    // Clocks differ, so another's lock has lapsed once it has not changed for long enough by this one.
    for (let [seen, since] = ["", Date.now()]; ;) {
      if (seen) await sleep(1000, undefined, { signal });
      const lease = await this.#read();
      const { holderIdentity, renewTime = "" } = lease.spec ?? {};
      if (holderIdentity && !seen) progress("Waiting for another run to end.");
      if (renewTime !== seen) [seen, since] = [renewTime, Date.now()];
      if (holderIdentity && Date.now() - since < TAKE_OVER_MS) continue;
      if (!(await this.#write(lease, stateOn(lease), this.holder))) continue;

      let renewedAt = Date.now();
      this.#renewal = setInterval(() => {
        if (Date.now() - renewedAt > GIVE_UP_MS)
          onLost(new Error("The run has lost its lock, since it could not renew it."));
        this.update((state) => state).then(
          () => (renewedAt = Date.now()),
          () => undefined,
        );
      }, RENEW_MS);
      return stateOn(lease);
    }
  }

  /** It also renews the lock and this run's hold, or with `release` gives the lock up. */
  async update(change: (state: BackupState) => BackupState, { release = false } = {}): Promise<void> {
    if (release) clearInterval(this.#renewal);
    for (;;) {
      const lease = await this.#read();
      if (lease.spec?.holderIdentity !== this.holder) throw new Error("Another run has taken the lock.");
      const { hold, ...state } = change(stateOn(lease));
      const isRenewed = hold?.by === this.holder && !hold.restore;
      const next = {
        ...state,
        hold: isRenewed ? { ...hold, until: new Date(Date.now() + HOLD_MS).toISOString() } : hold,
      };
      if (await this.#write(lease, next, release ? undefined : this.holder)) return;
    }
  }

  async #read(): Promise<Lease> {
    const lease = await this.#client.get<Lease>(this.#collection, BACKUP_LEASE);
    if (!lease) throw new Error(`Lease ${BACKUP_LEASE} is gone. Put it back with facectl up --refresh.`);
    return lease;
  }

  /** False if someone else has written since it was read. */
  async #write(lease: Lease, state: BackupState, holderIdentity: string | undefined): Promise<boolean> {
    const annotations = { ...lease.metadata.annotations, [STATE_ANNOTATION]: JSON.stringify(state) };
    const spec = { holderIdentity, renewTime: leaseTimeOf(new Date()) };
    try {
      await this.#client.replaceFields(this.#collection, lease, {
        "/metadata/annotations": annotations,
        "/spec": spec,
      });
      return true;
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      return false;
    }
  }
}
