/** Reads Kubernetes objects back out of Pulumi's resources, as a policy, an event or the state shows them. */
import type { Manifest } from "../kube/manifest.ts";
import { buildSecretOutline } from "../kube/objects.ts";
import { isRecord } from "../values/json.ts";
import { namespaceOf } from "./plan.ts";

/** Gives undefined unless the resource is a Kubernetes object. Its kind comes from `type`, which is always known. */
export function toManifest(type: string, name: string, readFields: () => unknown): Manifest | undefined {
  const [, apiVersion, kind] = /^kubernetes:(?:core\/)?([^:]+):(\w+)$/.exec(type) ?? [];
  if (apiVersion === undefined || kind === undefined || /(Patch|List)$/.test(kind)) return undefined;
  const read = readFields();
  const fields = isRecord(read) ? read : {};
  return { ...fields, apiVersion, kind, metadata: { name, ...(isRecord(fields.metadata) && fields.metadata) } };
}

/** Strips a Secret's values. A policy pack sees them in clear, and no rule needs them. */
export function withoutValues(secret: Manifest): Manifest {
  const keys = [secret.data, secret.stringData].filter(isRecord).flatMap(Object.keys);
  return buildSecretOutline(secret.metadata.name, namespaceOf(secret), keys);
}
