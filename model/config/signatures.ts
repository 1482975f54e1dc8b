/** `face:signatures`: who must have signed the images of each repository. */
import * as z from "zod";
import { registry } from "../pod/house-schema.ts";
import { parseImage, qualified } from "../pod/image.ts";
import { readPublicKey } from "../values/pem.ts";

/** Starts each message of the gate `signed`. */
export const SIGNED_GATE = "[signed]";

const signer = z
  .object({
    key: z
      .string()
      .refine((pem) => readPublicKey(pem), "Paste the text of cosign.pub, from its BEGIN PUBLIC KEY line to its end.")
      .optional()
      .describe("The public key, as PEM text."),
    identity: z.string().min(1).optional().describe("Instead of a key, the signer's identity. It may have a *."),
    issuer: z.url().optional().describe("The OIDC issuer that vouches for that identity."),
  })
  .refine(
    ({ key, identity, issuer }) => (key === undefined ? identity && issuer : !identity && !issuer),
    "Set either key, or both identity and issuer.",
  );
export type Signer = z.output<typeof signer>;

export const signaturesSection = z.record(registry, signer);

/** Gives the signer of the longest entry that is the image's repository, or a folder or a registry that holds it. */
export function signerOf(image: string, signatures: Readonly<Record<string, Signer>> = {}): Signer | undefined {
  const { repository } = parseImage(qualified(image));
  const covering = Object.entries(signatures).filter(([entry]) => `${repository}/`.startsWith(`${entry}/`));
  return covering.sort(([a], [b]) => b.length - a.length)[0]?.[1];
}
