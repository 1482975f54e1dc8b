/** Finds the private keys that git tracks. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { ENVELOPE_KEY_BYTES, SECRETS } from "../../model/face/contract.ts";
import type { Diagnostic } from "../output/diagnostics.ts";

const { key, retired } = SECRETS.envelope;
const UNTRACK = "Move the file offline, and take it out of git with git rm --cached.";

/** The kinds of key. Each pattern works in git and in JavaScript, and matches only a whole key, not text about one. */
const KINDS = [
  {
    pattern: "AGE-SECRET-KEY-(PQ-)?1[02-9AC-HJ-NP-Z]{58}",
    message: `git tracks an age private key, which opens the envelope keys in backups. ${UNTRACK} If it was ever pushed, put a new key's recipient in face:backup.escrowTo, and rotate the envelope key.`,
  },
  {
    pattern: `(${key}|${retired})=[A-Za-z0-9+/_-]{${Math.ceil((ENVELOPE_KEY_BYTES * 4) / 3)}}`,
    message: `git tracks an envelope key, which opens FACE's data. ${UNTRACK} If it was ever pushed, rotate the key.`,
  },
];

/**
 * Searches git's index, which is what the next commit would have, through the whole repository that `directory` is in.
 * Files are named from `directory`. Without git, or outside a repository, it finds nothing.
 */
export async function findTrackedKeys(directory: string): Promise<Diagnostic[]> {
  const patterns = KINDS.flatMap(({ pattern }) => ["-e", pattern]);
  const format = ["--null", "--line-number", "--column", "--only-matching", "--no-color", "--no-full-name"];
  const args = ["grep", "--cached", "-I", "-E", ...format, ...patterns, "--", ":/"];
  const options = { cwd: directory, maxBuffer: Infinity };
  // It also fails when nothing matches.
  const { stdout } = await promisify(execFile)("git", args, options).catch(() => ({ stdout: "" }));
  return [...stdout.matchAll(/([^\0]+)\0(\d+)\0(\d+)\0(.*)\n/g)].flatMap(([, file = "", line, column, found = ""]) =>
    KINDS.filter(({ pattern }) => RegExp(pattern).test(found)).map(({ message }): Diagnostic => {
      return { file, line: Number(line), column: Number(column), severity: "error", id: "tracked-key", message };
    }),
  );
}
