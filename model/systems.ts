/** The one list of systems. Each is loaded only for a stack that switches it on. */
import type { System } from "./system.ts";

const SYSTEMS = {
  face: { switch: "tenant", load: async () => (await import("./face/system.ts")).face },
  frontier: { switch: "frontier", load: async () => (await import("./frontier/system.ts")).frontier },
  tenantRuntime: {
    switch: "tenantRuntime",
    load: async () => (await import("./tenant-runtime/system.ts")).tenantRuntime,
  },
} satisfies Record<string, { switch: string; load: () => Promise<System> }>;

export type SystemName = keyof typeof SYSTEMS;

export const SYSTEM_NAMES = Object.keys(SYSTEMS) as SystemName[];

/** The top-level config key that switches a system on. */
export function switchOf(name: SystemName): string {
  return SYSTEMS[name].switch;
}

/** A stack that switches nothing on is taken for one of FACE that lacks its tenant. */
export function switchedOnIn(config: object): SystemName[] {
  const names = SYSTEM_NAMES.filter((name) => Object.hasOwn(config, switchOf(name)));
  return names.length > 0 ? names : ["face"];
}

export function loadSystems(names: readonly SystemName[] = SYSTEM_NAMES): Promise<System[]> {
  return Promise.all(names.map((name) => SYSTEMS[name].load()));
}
