import type { Image } from "./archive.ts";
import type { BaseLayers } from "./parts.ts";

export const TENANT_RUNTIME_TAGS = {} as const;

export function buildTenantRuntimeImages(_base: BaseLayers): Promise<Record<keyof typeof TENANT_RUNTIME_TAGS, Image>> {
  return Promise.resolve({});
}
