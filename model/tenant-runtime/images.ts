/** Which image each part runs: the release's, unless the pasted values name another than the chart's default. */
import type { Release } from "../config/release.ts";
import type { PullPolicy } from "../pod/image.ts";
import { SECTION, type ImageKey, type RuntimeConfig } from "./config.ts";
import { NAMES, vendorImage } from "./contract.ts";

const PARTS = {
  server: { key: "runtimeServer", name: NAMES.server },
  tenantPod: { key: "runtimeServer", name: NAMES.server },
  controller: { key: "runtimeController", name: NAMES.controller },
  router: { key: "runtimeRouter", name: NAMES.router },
} as const satisfies Record<string, { key: ImageKey; name: string }>;
export type Part = keyof typeof PARTS;

export interface PartImage {
  image: string;
  imagePullPolicy: PullPolicy;
}

const runsOwnProgram = (config: RuntimeConfig, part: Part): boolean =>
  PARTS[part].name !== NAMES.server && !config.tenantRuntime.vendorImages;

function overrideOf(config: RuntimeConfig, part: Part): string | undefined {
  const { repository, tag } = config.tenantRuntime[part].image;
  const image = `${repository}:${tag}`;
  return runsOwnProgram(config, part) || image === vendorImage(PARTS[part].name) ? undefined : image;
}

export function imageOfPart(config: RuntimeConfig, part: Part): PartImage {
  const { key, name } = PARTS[part];
  const override = runsOwnProgram(config, part) ? config.nodeImage : overrideOf(config, part);
  return {
    image: override ?? config.images[key] ?? vendorImage(name),
    imagePullPolicy: config.imagePullPolicy ?? config.tenantRuntime[part].image.pullPolicy,
  };
}

export function imageOverrides(config: RuntimeConfig): Release {
  const parts = (Object.keys(PARTS) as Part[]).map((part) => [`${SECTION}.${part}.image`, overrideOf(config, part)]);
  return Object.fromEntries(parts.filter(([, image]) => image !== undefined)) as Release;
}
