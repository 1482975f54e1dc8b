import * as pulumi from "@pulumi/pulumi";
import { DEFAULT_ADMIN_EMAIL, NAMES, SECRETS } from "../../model/face/contract.ts";
import { chooseSecretSources, type SecretChoices, type ValueSource } from "../../model/face/secrets/sources.ts";
import type { Cluster } from "../cluster.ts";
import { Component } from "../core/component.ts";
import type { Owner } from "../core/register.ts";
import type { SecretValues } from "../core/revisions.ts";
import { generatePassword, registerSecret } from "../core/secret.ts";
import type { FaceSecretSettings, FaceSettings } from "./args.ts";
import { GENERATION_ANNOTATION, keepEnvelopeKeys, SECRETS_TYPE } from "./keys.ts";

export interface FaceSecretsArgs extends Pick<FaceSettings, "namespace" | "existingSecrets" | "adminEmail"> {
  /** The cluster, whose provider for Secrets never overwrites one. */
  cluster: Cluster;
  /** Values to use. The envelope key is always generated; so are the session secret and the password, if not given. */
  values?: FaceSecretSettings;
  /** The control plane's name, from which the admin's Secret is named; `face-control-plane` if unset. */
  controlPlaneName?: pulumi.Input<string>;
  /** Also generates the credentials of the bundled store. */
  bundledStore?: pulumi.Input<boolean>;
  /** Raise it to rotate the envelope key; 1 if unset. */
  keyGeneration?: pulumi.Input<number>;
  /** The envelope keys, the oldest first, if the caller keeps them itself. */
  keys?: pulumi.Input<string>[];
  /** Annotations on each Secret. */
  annotations?: Record<string, pulumi.Input<string>>;
}

type Args = Partial<SecretChoices> &
  Pick<FaceSecretsArgs, "cluster" | "values" | "keys" | "annotations"> & { namespace: string };

/** FACE's Secrets. Creating one fails if it exists, so no key is ever overwritten by a new stack. */
export class FaceSecrets extends Component<Args, { names: string[] }> {
  readonly names = this.output("names");
  readonly #values: SecretValues = {};

  constructor(name: string, args: FaceSecretsArgs, opts?: pulumi.ComponentResourceOptions) {
    super(SECRETS_TYPE, name, args, opts, /^(values|keys|annotations)\./);
  }

  /** Gives the values by Secret name and key. They are not an output, so the state holds no further copy. */
  async values(): Promise<SecretValues> {
    await this.getData();
    return this.#values;
  }

  protected create(args: Args, owner: Owner): { names: string[] } {
    const { cluster, namespace, values = {}, keyGeneration = 1 } = args;
    const sources = chooseSecretSources({
      controlPlaneName: args.controlPlaneName ?? NAMES.controlPlane,
      adminEmail: args.adminEmail ?? DEFAULT_ADMIN_EMAIL,
      bundledStore: args.bundledStore ?? false,
      keyGeneration,
      existingSecrets: args.existingSecrets ?? [],
      givenSecrets: Object.entries(values).flatMap(([setting, value]) => (value === undefined ? [] : [setting])),
    });

    let { keys } = args;
    const valueOf = (source: ValueSource): pulumi.Input<string> => {
      if (source.from === "literal") return source.value;
      if (source.from === "setting") return values[source.setting] ?? "";
      if (source.from === "password") return generatePassword(owner, source.id);
      const all = (keys ??= keepEnvelopeKeys(owner, keyGeneration));
      const chosen = [
        ...source.generations.map((generation) => all[generation - 1]),
        ...(source.setting ? [values[source.setting]] : []),
      ];
      return pulumi.all(chosen).apply((keys) => keys.join(","));
    };
    for (const [name, fields] of Object.entries(sources)) {
      const entries = Object.entries(fields).map(([key, source]) => [key, pulumi.secret(valueOf(source))] as const);
      this.#values[name] = Object.fromEntries(entries);
      const generation = name === SECRETS.envelope.name && { [GENERATION_ANNOTATION]: String(keyGeneration) };
      const annotations = { ...args.annotations, ...generation };
      registerSecret(owner, { name, namespace, values: this.#values[name] }, { cluster, annotations });
    }
    return { names: Object.keys(sources) };
  }
}
