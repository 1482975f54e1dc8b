import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "../../sandbox/project.ts";
import { command, succeeds } from "./command.ts";

/** Copies what a clone would have, with any work that is not committed yet. */
export function copyCheckout(destination: string) {
  const listed = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: CHECKOUT,
  });
  for (const file of String(listed).split("\0")) {
    if (file && existsSync(join(CHECKOUT, file))) cpSync(join(CHECKOUT, file), join(destination, file));
  }
}

/** Unpacks a released commit into the new folder `destination`, with the packages that it had. */
export async function unpackRelease(commit: string, destination: string) {
  mkdirSync(destination);
  const unpack = `git archive ${commit} | tar --extract --directory "$0"`;
  await succeeds(command("bash", ["-eo", "pipefail", "-c", unpack, destination], { cwd: CHECKOUT }));
  const install = ["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"];
  await succeeds(command("npm", install, { cwd: destination }));
}
