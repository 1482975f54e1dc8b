/**
 * Keeps random bytes in the state as a secret, and migrates those of state format 1. That format holds them in a
 * `RandomBytes`, whose id is its own value, and Pulumi never encrypts an id.
 */
import { randomBytes } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import * as random from "@pulumi/random";
import { atTheEnd } from "./finish.ts";

const BYTES = 32;

/** The URNs of the `RandomBytes` that hold a kept value, and whether that value is in its Stash yet. */
const exposed = new Map<string, { isStashed: boolean }>();

/** Gives 32 random bytes that stay the same in every run. `aliases` are those of the `RandomBytes`. */
export function keepRandomBytes(
  name: string,
  format: "base64" | "hex",
  { aliases, ...opts }: pulumi.CustomResourceOptions,
): pulumi.Output<string> {
  // A stack of format 1 has 32 bytes here. Any other has one, which is never used.
  const oldOptions = { ...opts, aliases, protect: false, ignoreChanges: ["length"] };
  const old = new random.RandomBytes(name, { length: 1 }, oldOptions);
  const seed = pulumi.all([old.length, old[format]]).apply(([length, value]) => {
    return length === BYTES ? value : randomBytes(BYTES).toString(format);
  });
  const stash = new pulumi.Stash(name, { input: pulumi.secret(seed) }, { ...opts, ignoreChanges: ["input"] });

  pulumi.all([old.urn, old.length]).apply(([urn, length]) => {
    if (length !== BYTES) return;
    exposed.set(urn, { isStashed: false });
    stash.id.apply(() => exposed.set(urn, { isStashed: true }));
  });
  return pulumi.secret(stash.output as pulumi.Output<string>);
}

atTheEnd(() => {
  if (exposed.size === 0) return;
  const stack = pulumi.getStack();
  const flags = [...exposed.keys()].sort().map((urn) => `--replace '${urn.replaceAll("'", "'\\''")}'`);
  // Replacing one before its Stash exists would lose the bytes, so that command is not shown any earlier.
  const byHand = [...exposed.values()].every(({ isStashed }) => isStashed)
    ? `, or: pulumi up --stack ${stack} ${flags.join(" ")}`
    : ". A plain pulumi up prints another way once it has run.";
  return pulumi.log.warn(
    "The state shows this stack's keys in clear, as the ids of RandomBytes resources; see CHANGELOG.md. " +
      `To clean it and keep the keys, run facectl up --stack ${stack}${byHand}`,
  );
});
