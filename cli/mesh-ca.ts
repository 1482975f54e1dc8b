/** `facectl mesh-ca`: makes the mesh CA and stores it in a stack's encrypted config. */
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCa } from "../lib/pki/certificates.ts";
import { SECRETS } from "../model/face/contract.ts";
import { EXIT, Failure, NO_PULUMI, type ExitCode } from "./failure.ts";
import { findStackFile, readSource } from "./stacks.ts";

export interface MeshCaOptions {
  cwd: string;
  stack: string;
  days: number;
  replace?: boolean;
}

export async function meshCa({ cwd, stack, days, replace }: MeshCaOptions): Promise<ExitCode> {
  const file = findStackFile(cwd, stack);
  const path = join(cwd, file);
  const { raw } = readSource(path);
  if (raw.meshCaKey && !replace) {
    const message = `${file} already has a mesh CA. Use --replace to make another; the next update restarts every backend.`;
    throw new Failure(EXIT.finding, message);
  }
  const { cert, key } = await createCa({ commonName: `FACE mesh CA (${stack})`, days });
  const listedAt = Array.isArray(raw.existingSecrets) ? raw.existingSecrets.indexOf(SECRETS.meshCa.name) : -1;

  // Values go through standard input, since arguments are visible to every process.
  const configure = (args: string[], input = ""): void => {
    const { error, status, stderr } = spawnSync("pulumi", ["config", ...args, "--stack", stack], {
      cwd,
      input,
      encoding: "utf8",
    });
    if (error) throw new Failure(EXIT.couldNotRun, NO_PULUMI);
    if (status !== 0) throw new Failure(EXIT.couldNotRun, `${stderr.trim()}\n${file} is unchanged.`);
  };
  const before = readFileSync(path);
  try {
    configure(["set", "--secret", "face:meshCaKey"], key);
    configure(["set", "--secret", "face:meshCaCert"], cert);
    if (listedAt >= 0) configure(["rm", "--path", `face:existingSecrets[${listedAt}]`]);
  } catch (error) {
    writeFileSync(path, before);
    throw error;
  }
  console.log(
    `Stored a mesh CA, valid for ${days} days, in ${file}. The next update makes Secret ${SECRETS.meshCa.name}.`,
  );
  return EXIT.ok;
}
