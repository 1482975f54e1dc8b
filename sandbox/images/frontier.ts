import type { Image } from "./archive.ts";
import type { BaseLayers } from "./parts.ts";

export const FRONTIER_TAGS = {} as const;

export function buildFrontierImages(_base: BaseLayers): Promise<Record<keyof typeof FRONTIER_TAGS, Image>> {
  return Promise.resolve({});
}
