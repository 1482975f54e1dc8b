/** The house rules: what a company asks of every pod. It has no defaults, since custom resources carry it too. */
import type { V1PodTemplateSpec, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import * as z from "zod";
import * as field from "../values/fields.ts";

export const registry = z
  .string()
  .regex(/^[a-z0-9][-a-z0-9.]*(:[0-9]+)?(\/[a-z0-9][-a-z0-9_.]*)*$/, "Write a registry's host, with no scheme.");

export const houseRules = z.object({
  labels: field.labels.optional().describe("Labels on every pod."),
  annotations: field.annotations.optional().describe("Annotations on every pod."),
  nodeSelector: field.labels.optional().describe("Pins every pod to nodes with these labels."),
  tolerations: field.tolerations.optional().describe("Added to every pod's tolerations."),
  priorityClassName: field.objectName.optional().describe("The PriorityClass of each pod that names none."),
  caBundle: z
    .object({
      configMap: field.objectName.describe("A ConfigMap in each namespace of the stack."),
      key: field.dataKey.optional().describe("Its key with the PEM certificates; ca.crt if unset."),
    })
    .optional()
    .describe("More authorities for every container to trust."),
  proxy: z
    .object({
      url: field.httpUrl.describe("Becomes HTTP_PROXY and HTTPS_PROXY."),
      noProxy: z
        .array(z.string().regex(/^[-\w.:*/[\]]+$/, "Write one host, domain or range."))
        .optional()
        .describe("What to reach directly, besides the cluster's own names."),
    })
    .optional()
    .describe("The proxy for HTTP and HTTPS."),
  registryMirror: z
    .record(registry, registry)
    .optional()
    .describe("By registry, such as docker.io, where to pull its images from instead."),
  assignedUser: z.boolean().optional().describe("Leaves out user and group ids, for a platform that assigns them."),
  serviceAccountAnnotations: field.annotations.optional().describe("Annotations on every ServiceAccount."),
  volumes: z.array(field.embedded<V1Volume>("Volume")).optional().describe("More volumes for every pod."),
  volumeMounts: z
    .array(field.embedded<V1VolumeMount>("VolumeMount"))
    .optional()
    .describe("Mounts them in each main container."),
  patches: z
    .record(z.string(), field.embedded<V1PodTemplateSpec>("part of PodTemplateSpec"))
    .optional()
    .describe("By workload, what to merge into its pod template. The last resort."),
});
export type HouseRules = z.output<typeof houseRules>;

/** The field `pods` of a custom resource's spec. */
export const podsField = houseRules.optional().describe("The house rules. A stack writes face:pods here.");
