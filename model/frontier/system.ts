import { APP_LABEL } from "../kube/objects.ts";
import { claimsOf } from "../plan/abandonment.ts";
import type { SmokeTest, System } from "../plan/types.ts";
import { podOf } from "../pod/inspect.ts";
import { crossCheckFrontier, frontierImages, frontierSettings, type FrontierConfig } from "./config.ts";
import { METRICS_PORTS, REDIS_CHECK_PATH, TIERS, workloadName } from "./contract.ts";
import { declareFrontier } from "./declare.ts";
import { expandFrontier } from "./expand.ts";
import { FRONTIER_CLUSTER } from "./kind.ts";
import { FRONTIER_RULES } from "./rules.ts";
import { judgeFrontierSecrets } from "./secret-values.ts";
import { VALKEY_APP } from "./valkey.ts";

/** The test goes to Frontlas, since the gateway's own ports speak no HTTP. */
function smokeTest({ frontier: { name, spec } }: FrontierConfig): SmokeTest | undefined {
  if (spec.frontlas.replicas === 0) return undefined;
  return { workload: workloadName(name, "frontlas"), port: METRICS_PORTS.frontlas, path: REDIS_CHECK_PATH };
}

export const frontier: System<FrontierConfig> = {
  settings: frontierSettings,
  images: frontierImages,
  section: ["frontier"],
  kinds: [FRONTIER_CLUSTER],
  rules: FRONTIER_RULES,
  crossCheck: (config) => (config.frontier ? [...crossCheckFrontier(config.frontier)] : []),
  declare: declareFrontier,
  expand: expandFrontier,
  dataLocationsOf: ({ workload }) =>
    workload.metadata.labels?.[APP_LABEL] === VALKEY_APP ? claimsOf(podOf(workload)) : [],
  judgeSecrets: judgeFrontierSecrets,
  imageOverrides: ({ frontier: { spec } }) =>
    Object.fromEntries(
      TIERS.flatMap((tier) => (spec[tier].image ? [[`frontier.spec.${tier}.image`, spec[tier].image]] : [])),
    ),
  rollbackKeeps: { settings: [/^frontier\.(name|spec\.frontlas\.redis|valkey\.(persistence|size|storageClassName))$/] },
  smokeTest,
};
