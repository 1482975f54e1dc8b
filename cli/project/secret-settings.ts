/** Puts secrets into a stack file, encrypted as its others are, and leaves every other byte as it is. */
import { readFileSync } from "node:fs";
import { stringify } from "yaml";
import { ENCRYPTION_KEYS, secretsOf, valuesOf } from "../../model/stack/edit.ts";
import { PROJECT } from "../../model/values/problem.ts";
import type { Named } from "./arguments.ts";
import { runPulumi } from "./pulumi.ts";
import { withScratchStackFile, type UserFile } from "./user-file.ts";

/** Encrypts `secrets` and adds them to `file`. It does not save the file. */
export async function setSecrets(
  file: UserFile,
  secrets: Record<string, string>,
  { cwd, stack }: Named,
): Promise<void> {
  const encryption = Object.entries(valuesOf(file.text)).filter(([key]) => ENCRYPTION_KEYS.includes(key));
  const encrypted = await withScratchStackFile(
    stringify({ ...Object.fromEntries(encryption), config: null }),
    async (scratch) => {
      for (const [name, input] of Object.entries(secrets)) {
        const args = ["config", "set", "--secret", `${PROJECT}:${name}`, "--stack", stack, "--config-file", scratch];
        await runPulumi(args, { cwd, input });
      }
      return readFileSync(scratch, "utf8");
    },
  );
  file.edit(secretsOf(encrypted, Object.keys(secrets), file.text));
}
