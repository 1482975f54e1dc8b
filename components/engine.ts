/** The two things that the program needs from Pulumi's SDK and that its types leave out. */
import * as pulumi from "@pulumi/pulumi";

/** The value of an input, or undefined if this preview cannot know it. `apply` would simply never run. */
export async function valueIfKnown<T>(input: pulumi.Input<T>): Promise<T | undefined> {
  return (pulumi.output(input) as unknown as { promise: () => Promise<T | undefined> }).promise();
}

/** Whether a config key is encrypted, in whole or in part. The plain getters return it decrypted all the same. */
export function isEncrypted(key: string): boolean {
  return (pulumi.runtime as unknown as { isConfigSecret: (key: string) => boolean }).isConfigSecret(key);
}
