/** Gives the pods of a copy the Secrets and the ConfigMaps that they name. */
import { randomBytes } from "node:crypto";
import type { V1PodSpec } from "@kubernetes/client-node";
import { CONFIG_MAPS, SECRETS as SECRET_TYPE, type Secret } from "../../lib/kube/types.ts";
import { createCa } from "../../lib/pki/certificates.ts";
import { adminSecretName, SECRETS } from "../../model/face/contract.ts";
import { podsIn } from "../../model/face/rehearsal/copy.ts";
import { secretUsesOf, type SecretUse } from "../../model/face/rehearsal/secrets.ts";
import { buildSecretOutline } from "../../model/kube/objects.ts";
import type { Manifest } from "../../model/kube/manifest.ts";
import { containersOf } from "../../model/pod/inspect.ts";
import { planStack } from "../../model/stack/stack.ts";
import type { BackedUp } from "../backup/job.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import { refuse } from "../output/failure.ts";
import type { RehearsalNamespace } from "./namespace.ts";

export class SecretCopier {
  readonly #stack: LiveInstallation;
  readonly #config: BackedUp;
  readonly #copyNamespace: RehearsalNamespace;
  readonly #original: V1PodSpec[];
  /** The values that were made for the copy, in base64, by `name/key`. */
  readonly #made = new Map<string, string>();
  /** The Secrets that the copy has now, by name. */
  readonly #secrets = new Map<string, Manifest & { data: Record<string, string> }>();

  private constructor(stack: LiveInstallation, copyNamespace: RehearsalNamespace) {
    this.#stack = stack;
    this.#config = stack.config as BackedUp;
    this.#copyNamespace = copyNamespace;
    this.#original = planStack(stack.config).pods.map(({ pod }) => pod);
  }

  static async open(stack: LiveInstallation, copyNamespace: RehearsalNamespace): Promise<SecretCopier> {
    const copier = new SecretCopier(stack, copyNamespace);
    const { cert, key } = await createCa({ commonName: `FACE mesh CA (${copyNamespace.namespace})`, days: 30 });
    const { meshCa, admin } = SECRETS;
    const { controlPlane, adminEmail } = copier.#config;
    copier.#made.set(`${meshCa.name}/${meshCa.cert}`, btoa(cert)).set(`${meshCa.name}/${meshCa.key}`, btoa(key));
    copier.#made.set(
      `${adminSecretName(controlPlane.name)}/${admin.email}`,
      Buffer.from(adminEmail).toString("base64"),
    );
    return copier;
  }

  /** Gives the copy the Secrets and ConfigMaps that `objects` name. `trusted` means that they run no FACE code. */
  async give(objects: readonly Manifest[], programs: readonly Manifest[], trusted: boolean): Promise<void> {
    const pods = podsIn(objects);
    const uses = pods.flatMap((pod) => secretUsesOf(pod, this.#original, trusted));
    for (const [name, secretUses] of Map.groupBy(uses, (use) => use.name)) await this.#giveSecret(name, secretUses);
    for (const name of new Set(pods.flatMap(configMapsOf))) {
      const found =
        programs.find(({ metadata }) => metadata.name === name) ??
        (await this.#stack.get({ ...CONFIG_MAPS, namespace: this.#config.namespace }, name));
      const { data, binaryData } = found ?? ({} as Manifest);
      if (found && name !== "kube-root-ca.crt")
        await this.#copyNamespace.put([{ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data, binaryData }]);
    }
  }

  /** Deletes each Secret that none of `objects` names. */
  async keepOnly(objects: readonly Manifest[]): Promise<void> {
    const needed = podsIn(objects).flatMap((pod) => secretUsesOf(pod, [], false).map(({ name }) => name));
    const collection = { ...SECRET_TYPE, namespace: this.#copyNamespace.namespace };
    for (const name of [...this.#secrets.keys()].filter((secretName) => !needed.includes(secretName))) {
      const live = await this.#stack.get(collection, name);
      if (live) await this.#stack.client.delete(collection, live);
      this.#secrets.delete(name);
    }
  }

  async #giveSecret(name: string, uses: readonly SecretUse[]): Promise<void> {
    const { namespace } = this.#config;
    const source = uses.find(({ from }) => from)?.from;
    const real = source ? await this.#stack.client.get<Secret>({ ...SECRET_TYPE, namespace }, source) : undefined;
    const secret = this.#secrets.get(name) ?? { ...buildSecretOutline(name, namespace, []), data: {} };
    for (const { key, from, optional } of uses) {
      const isLacking = key === undefined ? !real : real?.data?.[key] === undefined;
      if (optional && (!from || isLacking)) continue;
      if (from && isLacking)
        refuse(`Secret ${from} in ${namespace} ${real ? `lacks ${key ?? ""}` : "does not exist"}.`);
      if (key !== undefined)
        secret.data[key] = (from && real?.data?.[key]) ?? secret.data[key] ?? this.#make(name, key);
      else if (from) Object.assign(secret, { type: real?.type, data: { ...real?.data } });
    }
    if (uses.every(({ optional }) => optional) && Object.keys(secret.data).length === 0) return;
    this.#secrets.set(name, secret);
    await this.#copyNamespace.put([secret]);
  }

  #make(name: string, key: string): string {
    return this.#made.get(`${name}/${key}`) ?? btoa(randomBytes(24).toString("hex"));
  }
}

function configMapsOf(pod: V1PodSpec): string[] {
  const variables = containersOf(pod).flatMap(({ env = [], envFrom = [] }) => [
    ...env.map(({ valueFrom }) => valueFrom?.configMapKeyRef),
    ...envFrom.map(({ configMapRef }) => configMapRef),
  ]);
  return [...variables, ...(pod.volumes ?? []).map(({ configMap }) => configMap)].flatMap(
    (reference) => reference?.name ?? [],
  );
}
