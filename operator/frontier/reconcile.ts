/** The reconcile of a FrontierCluster, in upstream's order: Services, TLS, Frontlas and, once that is ready, Frontier. */
import { buildFrontier, buildFrontlas } from "../../model/frontier/deployments.ts";
import { FRONTIER_CLUSTER } from "../../model/frontier/kind.ts";
import { resolveCluster, type Resolved } from "../../model/frontier/resolve.ts";
import { begin } from "../runtime/begin.ts";
import { againAfter, done, retry, type Outcome } from "../runtime/work-queue.ts";
import { rollOut } from "./deployments.ts";
import { ensureEdgeTls } from "./edge-tls.ts";
import { removeLeftovers } from "./leftovers.ts";
import { checkRedis } from "./redis.ts";
import { publish } from "./report.ts";
import { ensureServices } from "./services.ts";
import { attempt, type Report } from "./step.ts";
import type { Resource, View } from "./view.ts";

/** Every input is watched but Redis, so this is how long its loss can go unseen. */
const RESYNC_MS = 10_000;
const FIRST_RETRY_MS = 1000;
const RESTART_ANNOTATION = "runink.org/restarted-at";

export async function reconcile(name: string, view: View): Promise<Outcome> {
  const begun = await begin(view, FRONTIER_CLUSTER, view.clusters, name, () => [view.secrets]);
  if (!begun) return done();
  if ("invalid" in begun) return publish({ phase: "Failed", ...begun.invalid }, begun.resource, view).then(done);

  const { resource, spec } = begun;
  const cluster = resolveCluster({ ...resource, spec });
  const unfinished = await converge(cluster, resource, view);
  const redis = unfinished?.phase === "Failed" ? {} : await checkRedis(cluster, resource, view);
  const report = unfinished ?? redis.report ?? { phase: "Running", message: "Good to go!" };
  await publish(report, resource, view, redis);
  return report.phase === "Failed" ? retry(FIRST_RETRY_MS) : againAfter(redis.isTransient ? FIRST_RETRY_MS : RESYNC_MS);
}

/** Gives undefined once every object is applied and ready. */
async function converge(cluster: Resolved, owner: Resource, view: View): Promise<Report | undefined> {
  const noServices = await attempt("ServiceEnsureFailed", () => ensureServices(cluster, owner, view));
  if (noServices) return noServices;

  const restartedAt = owner.status?.frontlasRestartedAt;
  const restart = restartedAt ? { [RESTART_ANNOTATION]: restartedAt } : undefined;
  const unfinished =
    (await attempt("TLSEnsureFailed", () => ensureEdgeTls(cluster, owner, view))) ??
    (await attempt("DeploymentEnsureFailed", () => rollOut(buildFrontlas(cluster), cluster, owner, view, restart))) ??
    (await attempt("DeploymentEnsureFailed", () => rollOut(buildFrontier(cluster), cluster, owner, view)));
  await removeLeftovers(cluster, owner, view);
  return unfinished;
}
