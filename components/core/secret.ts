/** Makes Secrets. A generator's name, type and arguments must never change: any change makes a new value. */
import * as pulumi from "@pulumi/pulumi";
import * as random from "@pulumi/random";
import { buildSecretOutline } from "../../model/kube/objects.ts";
import type { Cluster } from "../cluster.ts";
import { register, type Owner, type RegisterOptions } from "./register.ts";

/** Generates a password. Only its Secret is protected, since a password from the config may replace this one. */
export function generatePassword({ parent, name }: Owner, id: string): pulumi.Output<string> {
  return new random.RandomPassword(`${name}/${id}`, { length: 40, special: false }, { parent, protect: false }).result;
}

/** Registers a Secret. Creating it fails if it exists, so a new stack never overwrites a key. */
export function registerSecret(
  owner: Owner,
  { name, namespace, values }: { name: string; namespace: string; values: Record<string, pulumi.Input<string>> },
  { cluster, ...options }: RegisterOptions & { cluster: Cluster },
): pulumi.CustomResource {
  const encode = (value: pulumi.Input<string>): pulumi.Output<string> =>
    pulumi.secret(value).apply((text) => Buffer.from(text).toString("base64"));
  const data = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, encode(value)]));
  const secret = { ...buildSecretOutline(name, namespace, []), data };
  return register(owner, secret, { ...options, provider: cluster.createOnlyProvider });
}
