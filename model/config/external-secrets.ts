/** Secrets that the External Secrets Operator fills from a store of the company's. */
import type { IExternalSecret } from "@kubernetes-models/external-secrets/external-secrets.io/v1";
import * as z from "zod";
import { compact, type Manifest } from "../kube/manifest.ts";
import * as field from "../values/fields.ts";

export const EXTERNAL_SECRETS = { apiVersion: "external-secrets.io/v1", plural: "externalsecrets" };

const remoteRef = z.object({
  key: z.string().min(1).describe("The secret's name in the store."),
  property: z.string().optional().describe("A part of it."),
  version: z.string().optional().describe("The newest if unset."),
});

const externalSecret = z
  .object({
    secretStoreRef: z.object({
      name: field.objectName,
      kind: z.enum(["SecretStore", "ClusterSecretStore"]).default("SecretStore"),
    }),
    data: z.array(z.object({ secretKey: field.dataKey, remoteRef })).optional(),
    dataFrom: z.array(z.object({ extract: remoteRef })).optional(),
    refreshInterval: field.duration.optional(),
  })
  .refine(({ data = [], dataFrom = [] }) => data.length + dataFrom.length > 0, "Give it data or dataFrom.");
export type ExternalSecret = z.output<typeof externalSecret>;

/** The schema of `externalSecrets`, which each system has beside its `namespace`. */
export const externalSecrets = z
  .record(field.objectName, externalSecret)
  .optional()
  .describe("By name, Secrets that External Secrets fills: secretStoreRef, data, dataFrom and refreshInterval.");

/** Each Secret outlives its ExternalSecret, and keeps its values if the store loses them. */
export function buildExternalSecrets(namespace: string, all: Record<string, ExternalSecret> = {}): Manifest[] {
  return Object.entries(all).map(([name, settings]) => ({
    apiVersion: EXTERNAL_SECRETS.apiVersion,
    kind: "ExternalSecret",
    metadata: { name, namespace },
    spec: compact({
      ...settings,
      target: { name, creationPolicy: "Orphan", deletionPolicy: "Retain" },
    } satisfies IExternalSecret["spec"]),
  }));
}

/** The keys of the resulting Secret, or undefined if only the external store knows them. */
export function keysOfExternal({ data = [], dataFrom = [] }: ExternalSecret): string[] | undefined {
  return dataFrom.length > 0 ? undefined : data.map(({ secretKey }) => secretKey);
}
