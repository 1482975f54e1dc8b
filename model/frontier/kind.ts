/** The FrontierCluster kind, under upstream's names. */
import * as z from "zod";
import type { CustomKind } from "../kube/crd.ts";
import type { WithSpec } from "../kube/manifest.ts";
import { conditions } from "../kube/status.ts";
import { frontierClusterSpec, type FrontierClusterSpec } from "./spec.ts";

const status = z
  .object({
    phase: z.enum(["Pending", "Running", "Failed"]).describe("The state of the generation in observedGeneration."),
    message: z.string().describe("What is awaited or wrong."),
    observedGeneration: z.int().describe("The generation that this status describes."),
    frontierReadyReplicas: z.int().describe("The ready pods of Frontier's newest template."),
    frontlasReadyReplicas: z.int().describe("The ready pods of Frontlas's newest template."),
    conditions: conditions.describe(
      "Available, Progressing and Degraded; and Paused and RecordsUnchecked while they hold.",
    ),
    firstAvailableAt: z.string().describe("When it was first Running."),
    frontlasRestartedAt: z.string().describe("When Frontlas was last restarted for a gateway that had lapsed."),
    handEdited: z.boolean().describe("Whether someone changed a spec that Pulumi wrote."),
  })
  .partial();
export type FrontierStatus = z.output<typeof status>;

/** It joins Frontier's and Frontlas's revisions in `spec.revision`, so that a preview can tell which restarts. */
export const REVISION_SEPARATOR = ".";

export type FrontierCluster = WithSpec<FrontierClusterSpec>;

export const FRONTIER_CLUSTER: CustomKind<FrontierClusterSpec> = {
  group: "frontier.singchia.io",
  version: "v1alpha1",
  kind: "FrontierCluster",
  plural: "frontierclusters",
  shortNames: ["fc", "fcs"],
  categories: ["frontier"],
  // An atomic spec is replaced whole by a forced apply, so fields that someone added by hand do not outlive it.
  spec: frontierClusterSpec.meta({ "x-kubernetes-map-type": "atomic" }),
  status,
  columns: [
    { name: "Phase", jsonPath: ".status.phase" },
    { name: "Frontier", type: "integer", jsonPath: ".status.frontierReadyReplicas" },
    { name: "Frontlas", type: "integer", jsonPath: ".status.frontlasReadyReplicas" },
    { name: "Message", jsonPath: ".status.message", priority: 1 },
  ],
};
