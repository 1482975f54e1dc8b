/** Node's compile cache, for a checkout. It saves stripping the types of each source file at every run. */
import { enableCompileCache, flushCompileCache } from "node:module";
import { dirname, join } from "node:path";

/** Where a checkout keeps what it has compiled or bundled. */
export const CACHE_FOLDER = join(dirname(import.meta.dirname), "node_modules", ".cache", "face-infra");

/** The installed package has no types to strip, and so `load` runs there without a cache. */
export async function importThroughCache<Module>(load: () => Promise<Module>): Promise<Module> {
  if (import.meta.filename.endsWith(".ts")) enableCompileCache(join(CACHE_FOLDER, "modules"));
  const module = await load();
  // Node would write the cache as it exits, but Pulumi kills a policy pack.
  flushCompileCache();
  return module;
}
