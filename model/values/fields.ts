/** Field types shared by the custom resources and the stack config. Each pattern's message is the fix. */
import type { V1Toleration } from "@kubernetes/client-node";
import * as z from "zod";
import { QUANTITY } from "./quantity.ts";

export const ENVIRONMENTS = ["dev", "staging", "prod"] as const;
export type Environment = (typeof ENVIRONMENTS)[number];

/** A name that is also valid for a Service. */
export const NAME_PATTERN = /^[a-z]([-a-z0-9]*[a-z0-9])?$/;
/** A name that may start with a digit. */
export const LABEL_PATTERN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;

export const serviceName = z
  .string()
  .max(63)
  .regex(NAME_PATTERN, "Use lower-case letters, digits and dashes, starting with a letter.");

export const dnsLabel = z.string().max(63).regex(LABEL_PATTERN, "Use lower-case letters, digits and dashes.");

export const SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export const objectName = z.string().max(253).regex(SUBDOMAIN, "Use lower-case letters, digits, dashes and dots.");

export const image = z
  .string()
  .max(512)
  .regex(
    /^[A-Za-z0-9][-\w.]*(:[0-9]+)?(\/[a-z0-9][-a-z0-9_.]*)*(:\w[-\w.]*)?(@sha256:[0-9a-f]{64})?$/,
    "Write repository:tag or repository@sha256:<64 hex digits>, with no scheme.",
  );

const PORT = "([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])";
const HOST_PORT = `([A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?|\\[[0-9A-Fa-f:]+\\]):${PORT}`;
const ENDPOINT_FIX = "Write host:port, with no scheme and no path.";

export const endpoint = z.string().regex(new RegExp(`^${HOST_PORT}$`), ENDPOINT_FIX);
export const endpointOrEmpty = z.string().regex(new RegExp(`^(${HOST_PORT})?$`), ENDPOINT_FIX);

export const httpUrl = z
  .string()
  .regex(/^https?:\/\/[^\s/@?#]+(\/[^\s?#]*)?$/, "Write an http:// or https:// URL, with no password and no query.");

export const email = z.string().regex(/^[^\s@,=]+@[^\s@,=]+$/, "Write one e-mail address.");

export const bucket = z
  .string()
  .regex(/^[a-z0-9][-a-z0-9]{1,61}[a-z0-9]$/, "Use 3 to 63 lower-case letters, digits and dashes.");

export const quantity = z
  .string()
  .regex(QUANTITY, "Write a Kubernetes quantity, such as 500m, 2 or 5Gi.")
  .meta({ "x-kubernetes-int-or-string": true });

/**
 * Maps a schema to the Kubernetes type that it stands for. A custom resource accepts whatever the schema does, but a
 * stack's config must be valid as that type: see `config/kube-types.ts`.
 */
export const KUBE_TYPES = z.registry<{ type: string }>();

function kube<Schema extends z.ZodType>(type: string, schema: Schema): Schema {
  const copy = schema.clone(schema.def, { parent: true });
  KUBE_TYPES.add(copy, { type });
  return copy;
}

export function embedded<T>(type: string): z.ZodType<T, T> {
  return kube(type, z.looseObject({})) as unknown as z.ZodType<T, T>;
}

export const cpu = kube("Cpu", quantity);
export const bytes = kube("Bytes", quantity);

export const duration = z.string().regex(/^(\d+(ms|s|m|h))+$/, "Write a duration, such as 30s.");

/** A quantity as the API server may hold it: `cpu: 2` stays a number there. */
const intOrQuantity = z.preprocess((value) => (typeof value === "number" ? String(value) : value), quantity);
const amounts = kube("Amounts", z.record(z.string(), intOrQuantity));

export const resources = z.object({ requests: amounts.optional(), limits: amounts.optional() });
export type Resources = z.output<typeof resources>;

export const stringMap = z.record(z.string(), z.string());
export const labels = kube("Labels", stringMap);
export const annotations = kube("Annotations", stringMap);
export const tolerations = z.array(embedded<V1Toleration>("Toleration"));

/** A key of a Secret or a ConfigMap. */
export const dataKey = kube("DataKey", z.string().min(1));

const keyRef = z.object({ name: objectName, key: dataKey, optional: z.boolean().optional() });

export const envVar = z
  .object({
    name: z.string().regex(/^[-._A-Za-z][-.\w]*$/, "Use letters, digits, underscores, dashes and dots."),
    value: z.string().optional(),
    valueFrom: z
      .object({
        secretKeyRef: keyRef.optional(),
        configMapKeyRef: keyRef.optional(),
        fieldRef: kube("EnvField", z.object({ apiVersion: z.string().optional(), fieldPath: z.string() })).optional(),
        resourceFieldRef: kube(
          "ResourceFieldSelector",
          z.object({ containerName: z.string().optional(), resource: z.string(), divisor: intOrQuantity.optional() }),
        ).optional(),
      })
      .refine((source) => Object.keys(source).length === 1, "Give exactly one source, such as secretKeyRef.")
      .meta({ minProperties: 1, maxProperties: 1 })
      .optional(),
  })
  .refine((entry) => entry.value === undefined || !entry.valueFrom, "Give value or valueFrom, not both.")
  .meta({
    "x-kubernetes-validations": [
      { rule: "!(has(self.value) && has(self.valueFrom))", message: "give value or valueFrom, not both" },
    ],
  });

/** The resources and scheduling fields of a pod. */
export const placement = {
  resources: resources.optional().describe("Overrides the requests and limits, amount by amount."),
  nodeSelector: labels.optional().describe("Pins the pod to nodes with these labels."),
  tolerations: tolerations.optional().describe("Added to the pod's tolerations."),
  priorityClassName: objectName.optional().describe("The pod's PriorityClass."),
};
export type Placement = z.output<z.ZodObject<typeof placement>>;
