/** A Secret's value that a pod could not start with. A fault names the value and never quotes it. */
import type { V1PodSpec } from "@kubernetes/client-node";
import { containersOf } from "./inspect.ts";

/** Reads a Secret's value. It gives undefined for one that is absent or not known. */
export type ReadSecret = (name: string, key: string) => string | undefined;

export interface SecretFault {
  /** The reason that a status condition shows. */
  reason: string;
  /** The Secret's name. It is undefined for a variable that is written out in `env`. */
  secret: string | undefined;
  key: string;
  /** The words that follow the value's name, such as "is empty". */
  what: string;
  fix: string;
}

export const SECRET_INVALID = "SecretInvalid";

export function describeSecretFault({ secret, key, what, fix }: SecretFault): string {
  return `${key} ${secret === undefined ? "in env" : `of Secret ${secret}`} ${what}. ${fix}`;
}

/** Finds the variables whose Secret has a zero byte, which a container runtime refuses. */
export function findBinaryVariables(pod: V1PodSpec, read: ReadSecret): SecretFault[] {
  const references = containersOf(pod).flatMap(({ env = [] }) =>
    env.flatMap((variable) => variable.valueFrom?.secretKeyRef ?? []),
  );
  return references
    .filter(({ name = "", key }) => read(name, key)?.includes("\0"))
    .map(({ name, key }) => ({
      reason: SECRET_INVALID,
      secret: name,
      key,
      what: "has a zero byte, which no variable can hold",
      fix: "Store it as UTF-8 text.",
    }));
}
