/** The config keys that belong to no one system. */
import * as z from "zod";
import { houseRules } from "../pod/house-schema.ts";
import { PULL_POLICIES } from "../pod/image.ts";
import { DEFAULT_NODE_IMAGE } from "../pod/program.ts";
import { policyException } from "./exceptions.ts";
import { promotionSection } from "./promotion.ts";
import type { Release } from "./release.ts";
import * as field from "../values/fields.ts";
import { signaturesSection } from "./signatures.ts";

/** Starts the warning of a preview that ran without the cluster. */
export const CLUSTER_UNREACHABLE = "The cluster could not be read";

export const READ_CLUSTER_ID = "kubectl get namespace kube-system -o jsonpath='{.metadata.uid}'";

const cluster = z.object({
  context: z.string().min(1).describe("The kubeconfig context. The current context is never used."),
  id: z
    .string()
    .regex(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/, `Use what this prints: ${READ_CLUSTER_ID}`)
    .optional()
    .describe("The UID of the kube-system namespace, checked before any change. Prod needs it."),
});
export type ClusterConfig = z.output<typeof cluster>;

/** The schema of `existingSecrets`, which each system has beside its `namespace`. */
export const existingSecrets = z
  .array(field.objectName)
  .default([])
  .describe("Secrets that someone else puts in the namespace.");

export const baseSettings = {
  extends: z.array(z.string()).optional().describe("Shared files, which are merged under this one in their order."),
  environment: z.enum(field.ENVIRONMENTS).describe("Sets how strict the rules are, and whether keys are protected."),
  cluster: cluster.describe("The cluster to deploy to."),
  crds: z.boolean().default(true).describe("Whether this stack owns the CRDs. One stack in each cluster does."),
  nodeImage: field.image
    .default(DEFAULT_NODE_IMAGE)
    .describe("The Node image, 22.18 or later, that runs this project's own programs."),
  imagePullPolicy: z.enum(PULL_POLICIES).optional().describe("For every pod. If unset: Always, but not for a digest."),
  imagePullSecrets: z.array(field.objectName).default([]).describe("Registry Secrets, for every pod."),
  signatures: signaturesSection.optional().describe("By registry or repository, who must have signed its images."),
  pods: houseRules.optional().describe("House rules for every pod of every system. A workload's own setting wins."),
  namespaceLabels: field.labels.optional().describe("More labels on each namespace of the stack."),
  policyExceptions: z.array(policyException).default([]).describe("Findings that are accepted for a time."),
  abandon: z
    .array(z.string().regex(/^[A-Z]\w+\/[-.a-z0-9]+$/, "Write Kind/name, as the refusal gives it."))
    .default([])
    .describe("Resources, as Kind/name, whose data an update may delete or leave behind."),
  promotion: promotionSection.optional().describe("Where its releases come from, and when it takes them."),
  readyTimeoutSeconds: z
    .int()
    .min(1)
    .optional()
    .describe("How long an update waits for each workload. If unset, longer than its probes allow for a boot."),
};

export type BaseConfig = z.output<z.ZodObject<typeof baseSettings>> & {
  /** The secret settings that have a value. The values themselves never enter the model. */
  givenSecrets: readonly string[];
  images: Release;
};
