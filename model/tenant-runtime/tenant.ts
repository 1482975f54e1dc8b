/** A tenant's name, its Deployment and its Service. */
import type { Manifest, Metadata } from "../kube/manifest.ts";
import { buildDeployment, buildService, selectorOf, type Deployment, type Identity } from "../kube/objects.ts";
import { NO_DOWNTIME } from "../pod/availability.ts";
import { literals } from "../pod/env.ts";
import { withHouseRules } from "../pod/house-rules.ts";
import { LAST_SEEN_AT, NAMES, TENANT_ID, TENANT_LABEL, TENANT_SHORT } from "./contract.ts";
import { buildServerPod } from "./server-pod.ts";
import type { TenantPod } from "./variables.ts";

export interface Tenant {
  /** A UUID in lower case. */
  id: string;
  short: string;
}

const PREFIX = "runtime-t-";
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** A `last-seen-at` further in the future than this is ignored, or it would keep its tenant awake for good. */
const MAX_SKEW_MS = 300_000;

/** The one spelling of a tenant's id, or undefined if `text` is no UUID. */
export function parseTenantId(text: string | undefined): string | undefined {
  return text !== undefined && UUID.test(text) ? text.toLowerCase() : undefined;
}

/** The short ids that a tenant may take, best first. */
export function* shortIdsFor(id: string): Generator<string, never> {
  const prefix = id.slice(0, 8);
  yield prefix;
  for (let suffix = 2; ; suffix++) yield `${prefix}-${suffix}`;
}

export function tenantName(short: string): string {
  return PREFIX + short;
}

/** The tenant that a Deployment or a Service belongs to. It gives undefined without the tenant label. */
export function tenantOf({ name, labels, annotations }: Metadata): Tenant | undefined {
  const id = parseTenantId(annotations?.[TENANT_ID]);
  const isTenant = labels?.[TENANT_LABEL] === "true" && id !== undefined && name.startsWith(PREFIX);
  return isTenant ? { id, short: name.slice(PREFIX.length) } : undefined;
}

/** The tenant's last activity in epoch milliseconds, or undefined if the annotation is missing or invalid. */
export function lastSeenOf({ annotations }: Metadata, now: number): number | undefined {
  const text = annotations?.[LAST_SEEN_AT] ?? "";
  const time = /^\d{4}-\d\d-\d\dT/.test(text) ? Date.parse(text) : NaN;
  return time <= now + MAX_SKEW_MS ? time : undefined;
}

function identityOf({ id, short }: Tenant, namespace: string): Identity {
  return { app: NAMES.tenant, name: tenantName(short), namespace, labels: { [TENANT_LABEL]: "true", [TENANT_ID]: id } };
}

/** A name can pass to another tenant while the pods of the last one still run, so both objects select by id too. */
function markedAs<T extends Manifest>(object: T, tenant: Tenant, selector: object): T {
  const annotations = { [TENANT_ID]: tenant.id, [TENANT_SHORT]: tenant.short };
  return { ...object, metadata: { ...object.metadata, annotations }, spec: { ...(object.spec as object), selector } };
}

export function buildTenantDeployment(tenant: Tenant, pod: TenantPod): Deployment {
  const identity = identityOf(tenant, pod.namespace);
  const env = literals({ GRPC_PORT: pod.port, ...pod.env, TENANT_ID: tenant.id });
  const fields = { replicas: 1, revisionHistoryLimit: 1, strategy: NO_DOWNTIME };
  const matchLabels = { ...selectorOf(identity), [TENANT_ID]: tenant.id };
  const deployment = withHouseRules(buildDeployment(identity, buildServerPod(pod, { env }), fields), pod.rules);
  return markedAs(deployment, tenant, { matchLabels });
}

export function buildTenantService(tenant: Tenant, { namespace, port }: TenantPod): Manifest {
  const identity = identityOf(tenant, namespace);
  // The target port is named, so that the pod of an older template is still reached on its own port.
  const service = buildService(identity, [{ name: "grpc", port, targetPort: "grpc" }]);
  return markedAs(service, tenant, { ...selectorOf(identity), [TENANT_ID]: tenant.id });
}
