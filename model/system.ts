import type * as z from "zod";
import type { Manifest } from "./manifest.ts";
import type { Built, Declared, Entry, Plan } from "./plan.ts";
import type { Path, Problem } from "./problem.ts";
import type { Rule } from "./rule.ts";

/** Gives the bundled text of one of this project's in-cluster programs. */
export type Bundler = (program: "operator" | "services/ambassador") => string;

/** A top-level config key that holds one value of a Secret. */
export interface SecretSetting {
  description: string;
  /** Set for a value that is no secret, such as a certificate, and so may stand unencrypted. */
  mayBePlain?: true;
}

/** Something that only one stack may use. */
export interface Exclusive {
  /** Equal for the same thing, and fit to show: `the namespace face-dev`. */
  name: string;
  scope: "cluster" | "everywhere";
  path: Path;
  fix: string;
}

/** One thing that this program can deploy. Whatever reads Plans works for every system without naming it. */
export interface System<Config> {
  /** Its top-level config keys. */
  settings: z.ZodRawShape;
  secretSettings: Readonly<Record<string, SecretSetting>>;
  /** Finds the problems that span several keys. A key that is invalid in itself is left out of `config`. */
  crossCheck: (config: Partial<Config>) => Problem[];
  /** What Pulumi applies. */
  declare: (config: Config, bundle: Bundler) => Declared[];
  /** What its controllers will build from `objects`, which may be hand-written. */
  expand: (objects: readonly Manifest[]) => Built[];
  /** What no other stack may use as well, besides its namespaces and CRDs. */
  exclusives: (config: Config) => Exclusive[];
  /** Why a controller will refuse to roll the workload `before` to `after`, and how to go on; or undefined. */
  withholds: (before: Entry, after: Entry, plan: Plan) => string | undefined;
  /** A request that succeeds only when the system works from end to end; undefined while it is scaled to zero. */
  smokeTest: (config: Config) => { service: string; port: number; path: string } | undefined;
  /** The places where the config sets one of the release's images apart from `face:images`. */
  imageOverrides: (config: Config) => Path[];
  /** Its keys in `face:images`. */
  images: readonly string[];
  rules: readonly Rule[];
}
