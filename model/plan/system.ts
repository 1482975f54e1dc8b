import type { BaseConfig } from "../config/base.ts";
import { keysOfExternal, type ExternalSecret } from "../config/external-secrets.ts";
import { valueAt } from "../values/problem.ts";
import type { ExistingSecret, System } from "./types.ts";

/** A system's namespace, and the Secrets that someone else puts there. */
export interface SystemNamespace {
  namespace: string;
  /** It includes the names of `externalSecrets`. */
  existingSecrets: readonly string[];
  externalSecrets?: Record<string, ExternalSecret>;
}

/** An existing Secret as the config describes it, without a look at the cluster. */
export function promisedSecret({ namespace, externalSecrets }: SystemNamespace, name: string): ExistingSecret {
  const external = valueAt(externalSecrets, [name]) as ExternalSecret | undefined;
  return { namespace, name, keys: external && keysOfExternal(external) };
}

/** Whether External Secrets fills a Secret. If so, its live state proves nothing: the update may change it. */
export function isExternal({ externalSecrets = {} }: SystemNamespace, name: string): boolean {
  return Object.hasOwn(externalSecrets, name);
}

export function systemNamespaceOf(system: System, config: BaseConfig): SystemNamespace {
  return valueAt(config, system.section) as SystemNamespace;
}

/** A system's part of a release. */
export function imagesOf<Image>(system: System, images: Readonly<Record<string, Image>>): Record<string, Image> {
  return Object.fromEntries(Object.entries(images).filter(([key]) => Object.hasOwn(system.images, key)));
}
