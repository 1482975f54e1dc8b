import { hasStatus, type KubeClient, type KubeObject } from "../../lib/kube/client.ts";
import { CONFIG_MAPS, DEPLOYMENTS } from "../../lib/kube/types.ts";
import { adoptionOf, referenceTo } from "../../model/tenant-runtime/anchor.ts";
import { NAMES, TENANT_LABEL } from "../../model/tenant-runtime/contract.ts";
import { tenantOf } from "../../model/tenant-runtime/tenant.ts";

/** Makes the anchor own the tenants that lack it. The controller does too, but it may be off, down or the vendor's. */
export async function adoptTenants(client: KubeClient, namespace: string): Promise<void> {
  const reference = referenceTo(await client.get({ ...CONFIG_MAPS, namespace }, NAMES.anchor));
  const deployments = { ...DEPLOYMENTS, namespace };
  const { items } = await client.list(deployments, { labelSelector: `${TENANT_LABEL}=true` });
  const adopt = async (deployment: KubeObject | undefined): Promise<void> => {
    const fields = deployment && tenantOf(deployment.metadata) && adoptionOf(deployment, reference);
    if (!fields) return;
    await client.replaceFields(deployments, deployment, fields).catch(async (error: unknown) => {
      if (!hasStatus(error, 404, 409)) throw error;
      await adopt(await client.get(deployments, deployment.metadata.name));
    });
  };
  for (const deployment of items) await adopt(deployment);
}
