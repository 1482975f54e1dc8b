/**
 * Frontlas never deletes a gateway's record, and services dial every address that it lists. Nor does it set an `alive`
 * key again once that has lapsed. This removes the records of pods that are gone, and finds the gateways that have lapsed.
 */
import { Redis } from "ioredis";
import { isAlive, isReady, type LivePod } from "../../lib/kube/rollout.ts";
import { REDIS_KEYS } from "../../model/frontier/contract.ts";
import type { RedisSpec } from "../../model/frontier/spec.ts";

const TIMEOUT_MS = 2000;
/** Gateways register again within seconds of a new Frontlas. */
const LAPSE_MS = 20_000;
/** The wait before deleting an unknown pod's record, so that a controller which shares the Redis can repair it. */
const UNCLAIMED_MS = 120_000;

export type Store = Pick<Redis, "scanStream" | "exists" | "del">;

export class Records {
  /** When each record may be deleted, by pod name. It is 0 for a pod that this process has seen. */
  readonly #due = new Map<string, number>();
  /** Since when each ready pod has had no `alive` key, by pod name. */
  readonly #lapsed = new Map<string, number>();
  readonly #workload: string;

  constructor(workload: string) {
    this.#workload = workload;
  }

  /** Deletes the records of pods that are gone, and gives the ready pods that have not been alive for a while. */
  async prune(redis: Store, pods: readonly LivePod[], now: number): Promise<string[]> {
    const running = pods.filter(isAlive);
    const here = new Set(running.map(({ metadata }) => metadata.name));
    const keys = (await redis.scanStream({ match: `${REDIS_KEYS.record}${this.#workload}-*`, count: 1000 }).toArray())
      .flat()
      .map(String);
    // A Deployment's pod is named after it, its template's hash and five more characters.
    const recorded = keys
      .map((key) => key.slice(REDIS_KEYS.record.length))
      .filter((pod) => /^-[a-z0-9]{1,10}-[a-z0-9]{5}$/.test(pod.slice(this.#workload.length)));

    for (const pod of this.#due.keys()) if (!recorded.includes(pod)) this.#due.delete(pod);
    for (const pod of here) this.#due.set(pod, 0);
    for (const pod of recorded.filter((name) => !here.has(name))) {
      // A pod that this process never saw may belong to a resource of the same name in another namespace.
      if (this.#due.get(pod) !== 0 && (await redis.exists(REDIS_KEYS.alive + pod))) this.#due.delete(pod);
      else if (!this.#due.has(pod)) this.#due.set(pod, now + UNCLAIMED_MS);
      if (now >= (this.#due.get(pod) ?? Infinity)) await redis.del(REDIS_KEYS.record + pod);
    }

    const before = new Map(this.#lapsed);
    this.#lapsed.clear();
    for (const { metadata } of running.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp)) {
      const { name } = metadata;
      if (!(await redis.exists(REDIS_KEYS.alive + name))) this.#lapsed.set(name, before.get(name) ?? now);
    }
    return [...this.#lapsed].flatMap(([pod, since]) => (now - since >= LAPSE_MS ? pod : []));
  }

  /** The ready pods that Frontlas did not count as alive at the last look, however briefly. */
  get unregistered(): string[] {
    return [...this.#lapsed.keys()];
  }

  /** Call this while Frontlas or Redis is down, since no gateway can register then. */
  forgetLapses(): void {
    this.#lapsed.clear();
  }
}

/** Connects as Frontlas does, once and with no retry. */
export async function withRedis<T>(
  { addrs, redisType, db, user, masterName }: RedisSpec,
  password: string | undefined,
  work: (redis: Store) => Promise<T>,
): Promise<T> {
  const addresses = addrs.map((address) => {
    const { hostname, port } = new URL(`tcp://${address}`);
    return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port) };
  });
  const redis = new Redis({
    ...(redisType === "sentinel" ? { sentinels: addresses, name: masterName } : { ...addresses[0], db }),
    ...(password && { password, ...(user && { username: user }) }),
    lazyConnect: true,
    enableReadyCheck: false,
    connectTimeout: TIMEOUT_MS,
    commandTimeout: TIMEOUT_MS,
    sentinelCommandTimeout: TIMEOUT_MS,
    retryStrategy: () => null,
    sentinelRetryStrategy: () => null,
  });
  // A connection that fails rejects with "Connection is closed", and gives its cause as an event.
  const failure = new Promise<never>((_resolve, reject) => redis.on("error", reject));
  try {
    return await Promise.race([failure, redis.connect().then(() => work(redis))]);
  } finally {
    redis.disconnect();
  }
}
