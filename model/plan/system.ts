import type { BaseConfig } from "../config/base.ts";
import { keysOfExternal, type ExternalSecret } from "../config/external-secrets.ts";
import { valueAt } from "../values/problem.ts";
import type { ExistingSecret, System } from "./types.ts";

/** Where a system lives, and the Secrets that someone else puts there. */
export interface SystemNamespace {
  namespace: string;
  /** The external ones are among them. */
  existingSecrets: readonly string[];
  externalSecrets?: Record<string, ExternalSecret>;
}

/** A Secret as the config promises it. */
export function promisedSecret({ namespace, externalSecrets }: SystemNamespace, name: string): ExistingSecret {
  const external = valueAt(externalSecrets, [name]) as ExternalSecret | undefined;
  return { namespace, name, keys: external && keysOfExternal(external) };
}

/** What is in the cluster now says nothing of such a Secret: the update may make it, or fill it anew. */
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
