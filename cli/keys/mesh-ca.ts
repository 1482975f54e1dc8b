/** `facectl mesh-ca`: makes the mesh CA and stores it in a stack's encrypted config. */
import { join } from "node:path";
import { createCa } from "../../lib/pki/certificates.ts";
import { SECRETS } from "../../model/face/contract.ts";
import { keysOfSetting } from "../../model/stack/edit.ts";
import type { StackOptions } from "../cluster/session.ts";
import type { Named } from "../project/arguments.ts";
import { withFileLock } from "../project/file-lock.ts";
import { formatLine } from "../output/diagnostics.ts";
import { EXIT, refuse, type ExitCode } from "../output/failure.ts";
import { printResult } from "../output/result.ts";
import { setSecrets } from "../project/secret-settings.ts";
import { findStackFile, loadStack } from "../project/stacks.ts";
import { UserFile } from "../project/user-file.ts";

export interface MeshCaOptions extends StackOptions {
  days?: number;
  replace?: boolean;
}

const DEFAULT_DAYS = 3650;

export async function meshCa(options: MeshCaOptions): Promise<ExitCode> {
  const { cwd, stack, days = DEFAULT_DAYS, replace } = options;
  const name = findStackFile(cwd, stack);
  await withFileLock(cwd, stack, async () => {
    const { layers, errors } = await loadStack(cwd, stack);
    if (!layers) refuse(errors.map(formatLine).join("\n"));
    if (layers.raw.meshCaKey && !replace)
      refuse(`${name} already has a mesh CA. Use --replace to make another; the next update restarts every backend.`);
    const file = new UserFile(join(cwd, name));
    const keys = keysOfSetting(file.text, "existingSecrets");
    const listed = layers.raw.existingSecrets;
    const isInherited =
      Array.isArray(listed) &&
      listed.includes(SECRETS.meshCa.name) &&
      layers.locate([["existingSecrets"]]).file !== name;
    file.edit([
      isInherited
        ? { keys, put: listed.filter((name) => name !== SECRETS.meshCa.name) }
        : { keys, remove: SECRETS.meshCa.name },
    ]);
    await addMeshCa(file, options, days);
    file.save();
  });
  const text = `Stored a mesh CA, valid for ${days} days, in ${name}. The next update makes Secret ${SECRETS.meshCa.name}.`;
  printResult(options, { ok: true, stack, file: name, days }, text);
  return EXIT.ok;
}

/** Makes a mesh CA and adds it to `file`, encrypted. It does not save the file. */
export async function addMeshCa(file: UserFile, named: Named, days = DEFAULT_DAYS): Promise<void> {
  const { cert, key } = await createCa({ commonName: `FACE mesh CA (${named.stack})`, days });
  await setSecrets(file, { meshCaKey: key, meshCaCert: cert }, named);
}
