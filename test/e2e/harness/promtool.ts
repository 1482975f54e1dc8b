import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { cached } from "../../../sandbox/tools/cache.mjs";
import { findProgram, run } from "../../../sandbox/tools/programs.mjs";

/** The one on the PATH, or Debian's. That package is unpacked into the cache: installing it would add a service. */
export async function ensurePromtool() {
  const unpack = async (cwd: string) => {
    mkdirSync(cwd, { recursive: true });
    await run("apt-get", ["update"]).catch(() => undefined);
    await run("apt-get", ["download", "prometheus"], { cwd });
    const [archive] = readdirSync(cwd);
    await run("dpkg-deb", ["--extract", archive!, "."], { cwd });
    rmSync(join(cwd, archive!));
  };
  return findProgram("promtool") ?? join(await cached("promtool", "debian", unpack), "usr/bin/promtool");
}
