/** Creates the three Secrets for users of kubectl. They have no owner, so garbage collection never deletes them. */
import { randomBytes } from "node:crypto";
import { hasStatus } from "../../lib/kube/client.ts";
import { VENDOR_ENVELOPE_SECRET } from "../../model/face/build.ts";
import { adminSecretName, DEFAULT_ADMIN_EMAIL, ENVELOPE_KEY_BYTES, SECRETS } from "../../model/face/contract.ts";
import { keysIn } from "../../model/face/secrets/envelope-key.ts";
import { createsSecrets, operatorSecretsOf } from "../../model/face/expand.ts";
import { CONTROL_PLANE } from "../../model/face/kinds.ts";
import { bindingOn } from "../../model/face/database/binding.ts";
import { parseSpec } from "../../model/kube/read.ts";
import { announce } from "../runtime/status.ts";
import type { View, Resource } from "./view.ts";

export async function createAbsentSecrets(controlPlane: Resource, view: View): Promise<void> {
  const { manager, secrets } = view;
  for (const { name, keys } of operatorSecretsOf(controlPlane)) {
    if (secrets.get(name) || !mayCreate(name, controlPlane, view)) continue;
    const stringData = Object.fromEntries(keys.map((key) => [key, generate(key)]));
    try {
      secrets.note(await manager.client.create(secrets.collection, { metadata: { name }, stringData }));
      await announce(manager, controlPlane, "Normal", { reason: "SecretCreated", message: `Created Secret ${name}.` });
    } catch (error) {
      // If someone else created the Secret first, theirs stays.
      if (!hasStatus(error, 409)) throw error;
      await secrets.refresh();
      if (!secrets.get(name)) throw error;
    }
  }
}

function mayCreate(name: string, controlPlane: Resource, view: View): boolean {
  if (name === adminSecretName(controlPlane.metadata.name)) return true;
  // The other two Secrets are shared by the namespace, where a stack may be their creator.
  if (!view.controlPlanes.values().every(createsSecrets)) return false;
  if (name !== SECRETS.envelope.name) return true;
  // The vendor's operator has made a key here, under another name.
  if (view.secrets.get(VENDOR_ENVELOPE_SECRET.name)) return false;
  const givenUp = parseSpec(controlPlane, CONTROL_PLANE).data?.acknowledge?.lostKeys ?? [];
  return keysInUse(view).every((key) => givenUp.includes(key));
}

function keysInUse({ controlPlanes, faceInstances, deployments, leases }: View): string[] {
  return [
    ...[...controlPlanes.values(), ...faceInstances.values()].flatMap(({ status }) => keysIn(status)),
    ...[...deployments.values(), ...leases.values()].flatMap((object) => bindingOn(object)?.keys ?? []),
  ];
}

function generate(key: string): string {
  if (key === SECRETS.admin.email) return DEFAULT_ADMIN_EMAIL;
  return randomBytes(ENVELOPE_KEY_BYTES).toString(key === SECRETS.envelope.key ? "base64" : "base64url");
}
