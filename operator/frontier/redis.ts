/** What the probes do not show: whether Frontlas reaches Redis, and whether Redis lists the gateways that run. */
import { isReady } from "../../lib/kube/rollout.ts";
import { secretValue } from "../../lib/kube/types.ts";
import { messageOf } from "../../lib/process/log.ts";
import { METRICS_PORTS, REDIS_CHECK_PATH, workloadName } from "../../model/frontier/contract.ts";
import type { Resolved } from "../../model/frontier/resolve.ts";
import { announce } from "../runtime/status.ts";
import { Records, withRedis } from "./records.ts";
import type { Report } from "./step.ts";
import { podsOf, type Resource, type View } from "./view.ts";

/** This is longer than the 2 s for which Frontlas waits for Redis. */
const TIMEOUT_MS = 3000;
/** The least time between restarts of Frontlas. If one restart does not register a gateway, more will not help. */
const RESTART_INTERVAL_MS = 300_000;

export interface Findings {
  report?: Report;
  /** It is set if the report will most likely be outdated in a moment. */
  isTransient?: true;
  /** Why the controller could not look into Redis itself, which does not stop the gateways. */
  unreached?: string;
  /** A new value restarts Frontlas. */
  frontlasRestartedAt?: string;
}

export async function checkRedis({ name, spec }: Resolved, owner: Resource, view: View): Promise<Findings> {
  const gateways = workloadName(name, "frontier");
  const records = view.records.get(name) ?? new Records(gateways);
  view.records.set(name, records);
  const frontlas = podsOf(workloadName(name, "frontlas"), view);
  const address = frontlas.find((pod) => isReady(pod) && !pod.metadata.deletionTimestamp)?.status?.podIP;
  if (frontlas.some(({ metadata }) => metadata.deletionTimestamp) || !address) records.forgetLapses();
  if (!address) return {};
  if (await lacksRedis(address)) {
    records.forgetLapses();
    const message = "Frontlas cannot reach Redis. Check that it runs, and spec.frontlas.redis.";
    return { report: { phase: "Pending", message } };
  }

  const { redis } = spec.frontlas;
  const { passwordSecret: secret } = redis;
  const password = secret ? secretValue(view.secrets.get(secret.name ?? ""), secret.key) : redis.password;
  const now = view.now();
  let lapsed: string[];
  try {
    lapsed = await withRedis(redis, password, (store) => records.prune(store, podsOf(gateways, view), now.getTime()));
  } catch (error) {
    records.forgetLapses();
    const cause = password ? messageOf(error).replaceAll(password, "…") : messageOf(error);
    return { unreached: `The controller cannot use Redis (${cause}), so the records of old gateways stay. Let it in.` };
  }
  if (records.unregistered.length === 0) return {};
  if (lapsed.length === 0) {
    const message = `Waiting for ${records.unregistered.join(", ")} to register with Frontlas.`;
    return { report: { phase: "Pending", message }, isTransient: true };
  }

  // Setting the key from here could lock the gateway out: Frontlas refuses an id that is alive.
  const message = `Frontlas does not count ${lapsed.join(", ")} as alive. It is restarted, so that every gateway registers again.`;
  const report = { phase: "Pending", message } as const;
  if (now.getTime() - Date.parse(owner.status?.frontlasRestartedAt ?? "") < RESTART_INTERVAL_MS) return { report };
  await announce(view.manager, owner, "Warning", { reason: "GatewayLapsed", message });
  return { report, frontlasRestartedAt: now.toISOString() };
}

/** Asks Frontlas's `/readyz` whether Redis is down. It gives false if a network policy blocks the request. */
async function lacksRedis(address: string): Promise<boolean> {
  const url = `http://${address.includes(":") ? `[${address}]` : address}:${METRICS_PORTS.frontlas}${REDIS_CHECK_PATH}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => undefined);
  await response?.body?.cancel();
  return response?.status === 503;
}
