/** Turns a stack's config into its Plan. */
import type { BaseConfig } from "../config/base.ts";
import type { PolicyException } from "../config/exceptions.ts";
import { buildExternalSecrets } from "../config/external-secrets.ts";
import type { Release } from "../config/release.ts";
import { signerOf, type Signer } from "../config/signatures.ts";
import { idOf, UNKNOWN } from "../kube/manifest.ts";
import { withHouseRulesOf } from "../plan/house.ts";
import { buildPlan } from "../plan/plan.ts";
import { buildRecord, recordDataOf } from "../plan/record.ts";
import { systemNamespaceOf, imagesOf, promisedSecret } from "../plan/system.ts";
import type { Declared, ExistingSecret, Plan, Rule, System } from "../plan/types.ts";
import { containersOf } from "../pod/inspect.ts";
import type { Bundler } from "../pod/program.ts";
import { canonicalJson } from "../values/digest.ts";
import { matchesPattern } from "../values/pattern.ts";

export type StackConfig = BaseConfig & {
  /** The systems that the stack switches on. Their keys are in this object too. */
  systems: readonly System[];
  /** The rules of the project's `policies/rules.ts`. */
  ownRules: readonly Rule[];
};

export interface StackPlanOptions {
  /** Rules do not read bundles, so the default leaves them empty. */
  bundle?: Bundler;
  /** The existing Secrets as found in the cluster. By default, those that the config lists are trusted to be there. */
  existingSecrets?: readonly ExistingSecret[];
}

const NO_BUNDLE: Bundler = () => "";

function declareSystem(system: System, config: StackConfig, bundle: Bundler): Declared[] {
  const { namespace, externalSecrets } = systemNamespaceOf(system, config);
  return [
    ...system
      .declare(config, bundle)
      .map((declared) => ({ ...declared, object: withHouseRulesOf(declared.object, system, config.pods) })),
    ...buildExternalSecrets(namespace, externalSecrets).map((object) => ({
      object,
      source: [...system.section, "externalSecrets", object.metadata.name],
    })),
  ];
}

/** The Plan of a stack. Its last declared objects are the records, one for each system. */
export function planStack(config: StackConfig, { bundle = NO_BUNDLE, existingSecrets }: StackPlanOptions = {}): Plan {
  const { environment, systems } = config;
  const namespaces = systems.map((system) => ({ system, ...systemNamespaceOf(system, config) }));
  const signed = config.signatures && signedImagesOf(config).map(({ image }) => image);
  const plan = buildPlan({
    environment,
    systems,
    sections: Object.fromEntries(namespaces.map(({ namespace, system }) => [namespace, system.section])),
    exceptions: config.policyExceptions,
    declared: systems.flatMap((system) => declareSystem(system, config, bundle)),
    checks: namespaces.flatMap(({ system, namespace }) =>
      (system.checksOf?.(config) ?? []).map(({ name, pod }, index) => ({
        object: { ...pod, metadata: { name: `check-${name}`, namespace } },
        source: [...system.section, "checks", index],
      })),
    ),
    signedImages: signed && Object.fromEntries(namespaces.map(({ namespace }) => [namespace, signed])),
    existingSecrets:
      existingSecrets ??
      namespaces.flatMap((systemNamespace) =>
        systemNamespace.existingSecrets.map((name) => promisedSecret(systemNamespace, name)),
      ),
  });
  const exceptions = shareOutExceptions(config);
  const records = namespaces.map(({ system, namespace }): Declared => {
    const data = recordDataOf({ ...plan, exceptions: exceptions.get(system) ?? [] }, namespace);
    const release = canonicalJson(releaseOf({ ...config, systems: [system] }));
    return { object: buildRecord(namespace, { ...data, release }), protect: environment !== "dev" };
  });
  const entries = records.map((origin) => ({ object: origin.object, origin }));
  return { ...plan, declared: [...plan.declared, ...records], entries: [...plan.entries, ...entries] };
}

export interface StackImage {
  /** The image as the config names it. */
  written: string;
  /** The image as a node pulls it, perhaps from a mirror. */
  pulled: string;
}

/** The distinct images of a stack's pods and checks. */
export function imagesIn(config: StackConfig): StackImage[] {
  const imagesUnder = (pods: StackConfig["pods"]): string[] => {
    const plan = planStack({ ...config, pods, signatures: undefined });
    return [...plan.pods, ...plan.checkPods].flatMap(({ pod }) => containersOf(pod).map(({ image = "" }) => image));
  };
  const pulled = imagesUnder(config.pods);
  const written = config.pods?.registryMirror ? imagesUnder({ ...config.pods, registryMirror: undefined }) : pulled;
  const pairs = pulled.map((image, index) => ({ written: written[index] ?? image, pulled: image }));
  return [...new Map(pairs.map((pair) => [`${pair.written} ${pair.pulled}`, pair])).values()];
}

/** The images that `face:signatures` covers, as they are pulled. */
export function signedImagesOf(config: StackConfig): { image: string; signer: Signer }[] {
  return imagesIn(config).flatMap(({ written, pulled }) => {
    const signer = written === UNKNOWN ? undefined : signerOf(written, config.signatures);
    return signer ? [{ image: pulled, signer }] : [];
  });
}

/** `face:images`, and under their own keys the images that are set elsewhere, and the build. */
export function releaseOf(config: StackConfig): Release {
  const parts = config.systems.flatMap((system) => [imagesOf(system, config.images), system.imageOverrides(config)]);
  const [build] = config.systems.flatMap((system) => system.buildOf?.(config) ?? []);
  return Object.assign({}, ...parts, build && { build }) as Release;
}

/** Assigns each exception to the systems that it concerns. Any other system would report it as unused. */
export function shareOutExceptions(config: StackConfig): Map<System | undefined, PolicyException[]> {
  const { systems, policyExceptions } = config;
  if (systems.length === 1 || policyExceptions.length === 0) return new Map([[systems[0], policyExceptions]]);
  const ids = new Map(
    systems.map((system) => [system, declareSystem(system, config, NO_BUNDLE).map(({ object }) => idOf(object))]),
  );
  const takersOf = ({ rule, resource }: PolicyException): (System | undefined)[] =>
    [
      systems.filter(({ rules }) => rules.some(({ id }) => id === rule)),
      systems.filter((system) => ids.get(system)?.some((id) => matchesPattern(id, resource))),
    ].find((takers) => takers.length > 0) ?? [systems[0]];
  return new Map(
    systems.map((system) => [system, policyExceptions.filter((exception) => takersOf(exception).includes(system))]),
  );
}
