import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { isTransient, type KubeClient } from "../lib/kube/client.ts";
import { connectTo, WrongCluster, type ClusterAddress } from "../lib/kube/connect.ts";
import { NoKubectl } from "../lib/kube/proxy.ts";
import { messageOf } from "../lib/process/log.ts";
import { CLUSTER_UNREACHABLE, type ClusterConfig } from "../model/config/base.ts";
import type { ClusterSettings } from "./args.ts";
import { DataNamespaces } from "./core/data-namespaces.ts";
import { refusal } from "./core/refusal.ts";
import { settle } from "./core/resolve.ts";

/** Give `context`, `kubeconfig` or both. */
export interface ClusterArgs extends Partial<ClusterSettings> {
  /**
   * The text of a kubeconfig, which is stored as a secret. Without `context`, its current context is used. If unset,
   * the user's own kubeconfig is read at each run.
   */
  kubeconfig?: pulumi.Input<string>;
}

/**
 * The SDK copies $KUBECONFIG into the state, and a refresh or a destroy on another machine would look for that path.
 * Without it, the provider reads the variable itself each time.
 */
const withoutKubeconfigPath: pulumi.ResourceTransformation = ({ props, opts }) => ({
  props: { ...props, kubeconfig: undefined },
  opts,
});

/** The one cluster that a stack deploys to. Its providers exist only once it has been identified. */
export class Cluster extends pulumi.ComponentResource {
  readonly provider: k8s.Provider;
  /** The provider for Secrets. Its create fails on an existing object, which server-side apply would overwrite. */
  readonly createOnlyProvider: k8s.Provider;
  /** The cluster's arguments in the form of `face:cluster`, for each installation to validate. */
  readonly config: Promise<ClusterConfig>;
  readonly dataNamespaces: DataNamespaces;
  readonly #client: Promise<KubeClient | undefined>;
  readonly #verdicts: Promise<unknown>[] = [];

  constructor(name: string, args: ClusterArgs, opts?: pulumi.ComponentResourceOptions) {
    super("face:index:Cluster", name, {}, opts);
    const { context, id, kubeconfig } = args;
    if (context === undefined && kubeconfig === undefined)
      throw refusal("face:cluster.context: it is missing. Name a context, or give the Cluster a kubeconfig.");
    const address = settle({ context, id, kubeconfig }).then(({ value }) => value as ClusterAddress | undefined);
    this.config = Promise.all([settle(context), settle(id)]).then(([settled, uid]) => ({
      context: settled.value ?? "(current)",
      id: uid.isKnown ? uid.value : "00000000-0000-0000-0000-000000000000",
    }));
    this.dataNamespaces = new DataNamespaces({ parent: this, name });
    // A component has its URN once its `dependsOn` is done, so the cluster is asked after that.
    this.#client = Promise.all([address, settle(this.urn)]).then(([known]) => this.#connect(known));

    const common: k8s.ProviderArgs = {
      context,
      kubeconfig: kubeconfig === undefined ? undefined : pulumi.secret(kubeconfig),
      // Changing this replaces every resource, as would a new address without it. A stack keeps its first value.
      clusterIdentifier: "face",
      // These are explicit, since environment variables could switch them on.
      deleteUnreachable: false,
      skipUpdateUnreachable: false,
      enableConfigMapMutable: true,
      enableSecretMutable: true,
    };
    const apply = { ...common, enableServerSideApply: true, upsertExistingObjects: true };
    const create = { ...common, enableServerSideApply: false, upsertExistingObjects: false };
    const providerOptions = {
      parent: this,
      dependsOn: this.#client.then(() => []),
      transformations: kubeconfig === undefined ? [withoutKubeconfigPath] : [],
      ignoreChanges: ["clusterIdentifier"],
    };
    this.provider = new k8s.Provider(name, apply, providerOptions);
    this.createOnlyProvider = new k8s.Provider(`${name}-create-only`, create, providerOptions);
    this.registerOutputs({ context });
  }

  /** Holds back the CRDs and every installation until `verdict` resolves. `verdict` must wait for none of them. */
  judgeTogether(verdict: Promise<unknown>): void {
    this.#verdicts.push(verdict);
  }

  /** Waits for every verdict given to `judgeTogether`, and rejects if one of those installations is refused. */
  async admitted(): Promise<void> {
    // By the time that the cluster has answered, the program has constructed the installations.
    await this.#client;
    await Promise.all(this.#verdicts);
  }

  /** Reads from the cluster. If that fails, an update stops, and a preview warns and gets undefined. */
  async read<T>(query: (client: KubeClient) => Promise<T>): Promise<T | undefined> {
    const client = await this.#client;
    return client && query(client).catch((error: unknown) => this.#giveUp(error));
  }

  /** `address` is undefined in a preview that cannot know it yet. */
  async #connect(address: ClusterAddress | undefined): Promise<KubeClient | undefined> {
    if (!address) return this.#giveUp(new Error("its kubeconfig, context or id is not known yet"));
    return connectTo(address, "face-infra").catch((error: unknown) => {
      if (error instanceof WrongCluster) throw refusal(`face:cluster.id: ${error.message}`);
      return this.#giveUp(error);
    });
  }

  async #giveUp(error: unknown): Promise<undefined> {
    const what = `${CLUSTER_UNREACHABLE} through context ${(await this.config).context}: ${messageOf(error)}.`;
    if (!pulumi.runtime.isDryRun()) {
      if (error instanceof NoKubectl) throw refusal(error.message);
      const fix = isTransient(error)
        ? "The API server is busy or away: try again."
        : "Check the context and your login.";
      throw refusal(`face:cluster.context: ${what} ${fix}`);
    }
    await pulumi.log.warn(`${what} This preview says nothing about the cluster, its Secrets or its data.`);
    return undefined;
  }
}
