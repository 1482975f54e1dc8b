import { isInCluster, qualifyEndpoint } from "../endpoint.ts";
import type { Exclusive, System } from "../system.ts";
import { crossCheckFace, faceSettings, images, type FaceConfig } from "./config.ts";
import { declareFace } from "./declare.ts";
import { expandFace } from "./expand.ts";
import { partsOf } from "./parts.ts";
import { DATA_RULES } from "./rules/data.ts";
import { ENV_RULES } from "./rules/env.ts";
import { RELEASE_RULES } from "./rules/release.ts";
import { WIRING_RULES } from "./rules/wiring.ts";
import { crossCheckSecrets, FACE_SECRET_SETTINGS } from "./secrets.ts";

/** FACE's bucket of accounts and sessions has a fixed name, so two installations on one store would share them. */
function exclusives(config: FaceConfig): Exclusive[] {
  const endpoint = partsOf(config).controlPlane.spec.objectStoreEndpoint;
  if (!endpoint) return [];
  return [
    {
      name: `the object store ${qualifyEndpoint(endpoint, config.namespace)}`,
      scope: isInCluster(endpoint) ? "cluster" : "everywhere",
      path: config.objectStore.endpoint ? ["objectStore", "endpoint"] : ["controlPlane", "objectStoreEndpoint"],
      fix: "Give each a store of its own: they would share accounts and sessions.",
    },
  ];
}

export const face: System<FaceConfig> = {
  settings: faceSettings,
  secretSettings: FACE_SECRET_SETTINGS,
  crossCheck: (config) => [
    ...crossCheckFace(config),
    ...crossCheckSecrets(config.givenSecrets ?? [], config.existingSecrets ?? [], config.controlPlane?.name),
  ],
  declare: declareFace,
  expand: expandFace,
  exclusives,
  images: Object.keys(images.shape),
  rules: [...WIRING_RULES, ...DATA_RULES, ...ENV_RULES, ...RELEASE_RULES],
};
