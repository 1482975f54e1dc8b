/** The base of every system's installation: it resolves its arguments, is checked, and only then creates its parts. */
import { setImmediate as nextTurn } from "node:timers/promises";
import type * as pulumi from "@pulumi/pulumi";
import type { BaseConfig } from "../../model/config/base.ts";
import type { System } from "../../model/plan/types.ts";
import { ENCRYPTED, parseConfig } from "../../model/stack/parse.ts";
import type { StackConfig } from "../../model/stack/stack.ts";
import type { BaseSettings } from "../args.ts";
import type { Cluster } from "../cluster.ts";
import type { Crds } from "../crds.ts";
import { admit, type Admission } from "./admission.ts";
import { Component, type Outputs } from "./component.ts";
import { loadOwnRules } from "./own-rules.ts";
import { configOrRefusal } from "./refusal.ts";
import type { Owner } from "./register.ts";
import { findAsyncArguments, settle } from "./resolve.ts";
import { InstallContext } from "./install-context.ts";

/** The config keys that every system takes, without `face:`. */
export interface InstallationArgs extends BaseSettings {
  /** The cluster to deploy to. */
  cluster: Cluster;
  /** The system's CRDs, to wait for. Leave it out when another stack owns them. */
  crds?: Crds;
}

/** `Kept` is the type of what `judge` must register in order to check it, such as keys. */
export abstract class Installation<Config extends BaseConfig, Values, Kept = undefined> extends Component<
  InstallationArgs,
  Values
> {
  readonly #system: System<Config>;
  /** Whether a refusal of this installation holds back every other on the cluster. */
  readonly #isJudgedTogether: Promise<boolean>;
  readonly #verdict = Promise.withResolvers<unknown>();

  protected constructor(
    type: string,
    system: System<Config>,
    name: string,
    args: InstallationArgs,
    opts: pulumi.ComponentResourceOptions = {},
  ) {
    super(type, name, args, opts, RegExp(`^(${Object.keys(system.secretSettings ?? {}).join("|")})$`));
    this.#system = system;
    // The other installations must not wait for one that may depend on them. An Output that resolves at once, such as
    // one from the config, depends on no resource.
    const given = Promise.allSettled(findAsyncArguments(args).map(({ input }) => settle(input)));
    const isPlaced = opts.parent !== undefined || [opts.dependsOn ?? []].flat().length > 0;
    this.#isJudgedTogether = Promise.race([given.then(() => !isPlaced), nextTurn(false)]);
    const verdict = Promise.race([this.#verdict.promise, this.getData()]);
    args.cluster.judgeTogether(this.#isJudgedTogether.then((isTogether) => isTogether && verdict));
  }

  /** The last check before any change. It refuses through `admission`. */
  protected judge?(admission: Admission<Config>): Promise<Kept>;

  /** Creates the system's resources. `config` holds no Outputs, and has passed the schema and the rules. */
  protected abstract createParts(context: InstallContext, config: Config & StackConfig, kept: Kept): Outputs<Values>;

  protected async create({ cluster, crds, ...given }: InstallationArgs, owner: Owner): Promise<Outputs<Values>> {
    const entries = Object.entries<unknown>(given).filter(([, value]) => value !== undefined);
    const secret = entries.filter(([key]) => this.#system.secretSettings?.[key]);
    const secrets = Object.fromEntries(secret) as Admission["secrets"];
    const settings = Object.fromEntries(entries.map(([key, value]) => [key, key in secrets ? ENCRYPTED : value]));
    const raw = { ...settings, cluster: await cluster.config, crds: crds !== undefined };
    const config = configOrRefusal(parseConfig(raw, [this.#system], await loadOwnRules())) as Config & StackConfig;

    // A component has its URN once its `dependsOn` is done, so the cluster is read after that.
    await settle(this.urn);
    const admission = await admit({ owner, cluster, config, secrets, isFirst: await this.#isJudgedTogether });
    const kept = (await this.judge?.(admission)) as Kept;
    this.#verdict.resolve(undefined);

    await cluster.admitted();
    return this.createParts(new InstallContext(admission, crds), config, kept);
  }
}
