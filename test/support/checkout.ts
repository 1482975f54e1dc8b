import { execFileSync } from "node:child_process";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "../../sandbox/project.ts";

/** Copies what a clone would have, with any work that is not committed yet. */
export function copyCheckout(destination: string) {
  const listed = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: CHECKOUT,
  });
  for (const file of String(listed).split("\0")) {
    if (file && existsSync(join(CHECKOUT, file))) cpSync(join(CHECKOUT, file), join(destination, file));
  }
}
