/** A System declares a Plan, a Rule judges one, and a Plan lists its systems, which list their rules. */
import type { BaseConfig } from "../config/base.ts";
import type { PolicyException } from "../config/exceptions.ts";
import type { Release } from "../config/release.ts";
import type { CustomKind } from "../kube/crd.ts";
import type { Manifest } from "../kube/manifest.ts";
import type { Cause } from "../kube/status.ts";
import type { SecretReference } from "../pod/inspect.ts";
import type { Bundler } from "../pod/program.ts";
import type { ReadSecret, SecretFault } from "../pod/secret-faults.ts";
import type { Environment } from "../values/fields.ts";
import type { Path, Problem } from "../values/problem.ts";
import type { V1PodSpec } from "@kubernetes/client-node";
import type * as z from "zod";

/** An object that Pulumi applies. */
export interface Declared {
  object: Manifest;
  /** The part of the stack config that it comes from. */
  source?: Path;
  /** Its Pulumi resource, when the Plan is read from the engine. */
  urn?: string;
  protect?: boolean;
}

/** An object that a controller will build. */
export interface Built {
  object: Manifest;
  from: Manifest;
  /** The Secrets that a workload's controller reads to build it, besides those that its pod names. */
  needs?: readonly SecretReference[];
  /** This workload's share of `spec.revision`, if its resource has several workloads. */
  revision?: string;
  /** It is set if the object is only a sample of those that are made on demand, under other names. */
  pattern?: true;
}

/** Any object of a Plan. `origin` is its declaration, or that of the resource which it is built from. */
export interface Entry extends Omit<Built, "from"> {
  origin: Declared;
}

/** A Secret that someone else supplies. Without `keys` it was not looked at, and is trusted to have what pods need. */
export interface ExistingSecret {
  namespace: string;
  name: string;
  keys?: readonly string[];
  /** Whether the Secret was looked for in the cluster, and not found. */
  absent?: boolean;
}

export interface PlanInputs {
  /** It is undefined if the environment is not known. The strictest levels then apply. */
  environment: Environment | undefined;
  exceptions: readonly PolicyException[];
  declared: readonly Declared[];
  /** The pods of the user's checks, which facectl runs after a deploy. */
  checks?: readonly Declared[];
  /** The pods' images that `face:signatures` covers, for each namespace whose stack asks for signatures. */
  signedImages?: Readonly<Record<string, readonly string[] | undefined>>;
  existingSecrets: readonly ExistingSecret[];
  /** The systems whose resources are expanded, and whose rules apply. */
  systems: readonly System[];
  /** The config section that describes each namespace. */
  sections?: Readonly<Record<string, Path>>;
}

export interface Plan extends PlanInputs {
  /** The declared objects, then the built ones. */
  entries: readonly Entry[];
  pods: readonly (Entry & { pod: V1PodSpec; secrets: readonly SecretReference[] })[];
  /** The checks, in the form of `pods`. A rule finds them among its `pods` too. */
  checkPods: Plan["pods"];
  /** Each entry lists only the keys that pods use. */
  existingSecrets: readonly Required<ExistingSecret>[];
  /** Gives a Secret's keys, or undefined if no such Secret is known to exist. */
  keysOfSecret: (namespace: string, name: string) => readonly string[] | undefined;
}

/** The keys that change in each Secret, by `namespace/name`. `all` means that it is new, removed or unknown. */
export type SecretChanges = ReadonlyMap<string, readonly string[] | "all">;

export type Level = "mandatory" | "advisory" | "off";
export type Levels = Readonly<Record<Environment, Level>>;

/** One breach of a rule. Its text names keys and fields, and never quotes a value that could be a secret. */
export interface Violation {
  origin: Declared;
  /** The field of the origin's spec, or of its config section, that is at fault. */
  field?: Path;
  /** A better place in the stack config, for a value that the origin only inherits. */
  inheritedFrom?: Path;
  what: string;
  fix: string;
}

export interface Rule {
  id: string;
  /** What holds when the rule passes. */
  summary: string;
  levels: Levels;
  /** It is set if no reason could make a breach safe. */
  acceptsNoException?: true;
  check: (plan: Plan) => Iterable<Violation>;
}

/** A workload that the stack has deployed, with the custom resource that it was built from, if any. */
export interface Running {
  workload: Manifest;
  owner?: Manifest;
}

/** A top-level config key that holds one value of a Secret. */
export interface SecretSetting {
  description: string;
  /** It is set for a value that is no secret, such as a certificate, and so may be stored unencrypted. */
  mayBePlain?: true;
}

/** Where the value of a secret setting goes. */
export interface SecretSlot {
  setting: string;
  secret: string;
  key: string;
}

/** A GET to a pod of `workload` that succeeds only when its system works from end to end. */
export interface SmokeTest {
  workload: string;
  port: number;
  path: string;
}

/** A pod of the user's that must end with code 0 within `seconds`. Its container has the same name. */
export interface Check {
  name: string;
  seconds: number;
  pod: Manifest;
}

/** A server that a workload cannot do without. */
export interface Server {
  /** Its name in messages, such as `model server`. */
  name: string;
  /** A URL whose GET has no side effect. */
  url: string;
  /** The config key that names it. */
  setting: string;
}

/** A log line that a program writes when its boot fails. */
export interface BootError {
  pattern: RegExp;
  /** The text that follows "does not boot:". */
  cause: string;
  fix: string;
  /** Whether `facectl status` names it too, and not only the doctor. */
  isInStatus?: boolean;
}

/** Something that only one stack may use. */
export interface Unshared {
  /** It is equal for the same thing, and fit to show, as in `the namespace face-dev`. */
  name: string;
  scope: "cluster" | "everywhere";
  path: Path;
  fix: string;
  /** Between two stacks that both say so, another of their collisions covers this one. */
  isImplied?: boolean;
}

/** The live objects and pods of a namespace. */
export interface LiveNamespace {
  /** The objects, by `Kind/name`. */
  objects: ReadonlyMap<string, Manifest>;
  pods: readonly { metadata: Manifest["metadata"] & { uid: string; creationTimestamp?: string } }[];
  /** It is false if the reader may not list all that was asked for. */
  isComplete: boolean;
  now: Date;
}

/** Something to know of a workload besides its phase. */
export interface Remark extends Cause {
  isFault: boolean;
  /** It is set if the remark is not about the workload's own pod. */
  isUnrelatedToPod?: true;
  /** It is set if the remark says that a command is unfinished. That command's own deploys ignore it. */
  isUnfinished?: true;
  /** When the event happened, so that a table can show its age. */
  at?: string;
  /** It is set if the remark is about the stack's backups. */
  backup?: { lastGoodAt?: string; isLate: boolean };
}

/** Reads what a system's workloads report in other objects than their own. */
export interface Observer {
  reads: readonly { apiVersion: string; plural: string }[];
  /** `hold` is why the workload's pod does not let its program start. */
  observe(workload: Entry, evidence: LiveNamespace): { hold?: Cause; remarks: Remark[] };
  /** Says why a controller would refuse `after`, as `withholds` does, for causes that only the cluster shows. */
  dryRun(after: Entry, plan: Plan, evidence: LiveNamespace): string | undefined;
}

/** One thing that this program can deploy. Whatever reads Plans works for every system without naming it. */
export interface System<Config extends BaseConfig = BaseConfig> {
  /** Its top-level config keys. */
  settings: z.ZodRawShape;
  secretSettings?: Readonly<Record<string, SecretSetting>>;
  /** Its keys in `face:images`. Those that have a value, given or by default, are its part of the release. */
  images: z.ZodRawShape;
  /** The part of the config that has its `namespace` and its `existingSecrets`; empty for the top level. */
  section: Path;
  /** Its custom resources. */
  kinds: readonly CustomKind[];
  rules: readonly Rule[];
  /** Finds the problems that span several keys. A key that is invalid in itself is left out of `config`. */
  crossCheck(config: Partial<Config>): Problem[];
  /** What Pulumi applies, in an order that `kubectl apply` can follow too. */
  declare(config: Config, bundle: Bundler): Declared[];
  /** What its controllers will build from `objects`, which may be hand-written. */
  expand(objects: readonly Manifest[]): Built[];
  /** The images that the config sets apart from `face:images`, by their keys with dots between them. */
  imageOverrides(config: Config): Release;
  /** Names the build that its images are of, unless that is the default. The setting is called `build`. */
  buildOf?(config: Config): string | undefined;
  /** Secrets of others that may hold a key of its data. The program reads them before an update. */
  foreignSecrets?: readonly string[];
  /** Gives undefined while the system is scaled to zero. */
  smokeTest(config: Config): SmokeTest | undefined;
  checksOf?(config: Config): Check[];
  /**
   * What a rollback keeps, as patterns of dotted keys: the `settings` that say where data is, and the sections of
   * `workloads` that hold data, which it never removes.
   */
  rollbackKeeps?: { settings: RegExp[]; workloads?: RegExp };
  /** The keys of the images whose downgrade can do harm, and a sentence that says what harm. */
  downgrade?: { images: RegExp; hazard: string };
  /** What no other stack may use as well, besides its namespaces and CRDs. */
  unshared?(config: Config, plan: Plan): Unshared[];
  /** Why a controller will refuse to roll the workload `before` to `after`, and how to go on; or undefined. */
  whyHeld?(before: Entry, after: Entry, plan: Plan): string | undefined;
  /** Says in whole sentences what happens to the data of the workload `before`, or to its keys, if anything does. */
  describeDataChange?(before: Entry, after: Entry, secrets: SecretChanges): string | undefined;
  observer?: Observer;
  serversOf?(pod: V1PodSpec): Server[];
  /** The first pattern that matches a log line counts. */
  bootErrors?: readonly BootError[];
  /** Describes each place where a workload keeps data. If a description changes, the data counts as left behind. */
  dataLocationsOf?(running: Running): string[];
  slotsOf?(config: Config): SecretSlot[];
  /** The values of Secrets that one of its workloads could not start with. */
  judgeSecrets?(workload: Plan["pods"][number], read: ReadSecret, now: Date): SecretFault[];
  /** Another way to get a Secret than to create it by hand, such as `run facectl mesh-ca`. */
  waysToSupply?(secret: string): string | undefined;
  /** Why a workload of this system is fit only for development, if it is. */
  devOnly?(workload: Manifest): Omit<Violation, "origin"> | undefined;
}
