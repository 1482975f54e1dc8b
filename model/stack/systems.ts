/** The one list of systems. Each is loaded only for a stack that switches it on. */
import type { Manifest } from "../kube/manifest.ts";
import { isRecordObject } from "../plan/record.ts";
import type { System } from "../plan/types.ts";
import { valueAt } from "../values/problem.ts";

interface Listing {
  /** The top-level config key that switches it on. */
  switch: string;
  /** The API group of its custom resources. */
  apiGroup?: string;
  load: () => Promise<System>;
}

const SYSTEMS = {
  face: { switch: "tenant", load: async () => (await import("../face/system.ts")).face },
  frontier: {
    switch: "frontier",
    apiGroup: "frontier.singchia.io",
    load: async () => (await import("../frontier/system.ts")).frontier,
  },
  tenantRuntime: {
    switch: "tenantRuntime",
    load: async () => (await import("../tenant-runtime/system.ts")).tenantRuntime,
  },
} satisfies Record<string, Listing>;

export type SystemName = keyof typeof SYSTEMS;

export const SYSTEM_NAMES = Object.keys(SYSTEMS) as SystemName[];

export function switchOf(name: SystemName): string {
  return SYSTEMS[name].switch;
}

/** A stack that switches nothing on is treated as a FACE stack that lacks its tenant. */
export function switchedOnIn(config: object): SystemName[] {
  const names = SYSTEM_NAMES.filter((name) => Object.hasOwn(config, switchOf(name)));
  return names.length > 0 ? names : ["face"];
}

/** The systems that have a record or a custom resource among `objects`; and FACE, whose rules judge plain pods too. */
export function foundAmong(objects: readonly Manifest[]): SystemName[] {
  const signs = new Set(
    objects.map((object) =>
      isRecordObject(object) ? valueAt(object, ["data", "section"]) : object.apiVersion.split("/")[0],
    ),
  );
  return SYSTEM_NAMES.filter((name) => {
    const { switch: key, apiGroup = key }: Listing = SYSTEMS[name];
    return name === "face" || signs.has(key) || signs.has(apiGroup);
  });
}

export function loadSystems(names: readonly SystemName[] = SYSTEM_NAMES): Promise<System[]> {
  return Promise.all(names.map((name) => SYSTEMS[name].load()));
}
