/** The steps of a rehearsal, which run on a copy in the rehearsal's namespace. */
import { logLinesOf, readResult, runPod } from "../../lib/kube/run-pod.ts";
import { statusesOf, type LivePod } from "../../lib/kube/rollout.ts";
import { bundleOwnProgram } from "../../lib/programs.ts";
import type { Release } from "../../model/config/release.ts";
import { rolloutSecondsOf } from "../../model/face/backend/objects.ts";
import { totalOf, type Backup, type BackupManifest, type Results } from "../../model/face/backup/manifest.ts";
import { NAMES } from "../../model/face/contract.ts";
import { partsOf } from "../../model/face/parts.ts";
import { buildCopy, type Copy } from "../../model/face/rehearsal/copy.ts";
import { buildProofs, ISOLATION_STEP } from "../../model/face/rehearsal/isolation.ts";
import { copyOf } from "../../model/face/rehearsal/settings.ts";
import { face } from "../../model/face/system.ts";
import type { Manifest } from "../../model/kube/manifest.ts";
import { buildPlan } from "../../model/plan/plan.ts";
import type { Boot } from "../../model/stack/rehearsal.ts";
import { planStack, releaseOf } from "../../model/stack/stack.ts";
import type { BackedUp } from "../backup/job.ts";
import { runChecks, type CheckRun } from "../cluster/checks.ts";
import { LiveInstallation } from "../cluster/live-installation.ts";
import type { Session } from "../cluster/session.ts";
import { awaitHealth, type Outcome } from "../cluster/verify.ts";
import { RolloutWatch } from "../cluster/watch.ts";
import { refuse } from "../output/failure.ts";
import { runOneOffPod } from "../cluster/one-off-pod.ts";
import { RehearsalNamespace } from "./namespace.ts";
import { SecretCopier } from "./secret-copier.ts";
import { PODS } from "../../lib/kube/types.ts";
import { buildNamed } from "../../model/face/build.ts";
import { findImportFault } from "../../model/face/move.ts";
import { INSTANCE_LABEL } from "../../model/kube/objects.ts";

export type BootRun = Boot & { checks: CheckRun[]; log?: string[] };

export class RehearsalRun {
  readonly copyNamespace: RehearsalNamespace;
  readonly #session: Session;
  readonly #stack: LiveInstallation;
  readonly #candidate: Release;
  /** The deployed release, if the candidate is of a build that has to import its data. */
  readonly #earlier: Release | undefined;
  readonly #secrets: Promise<SecretCopier>;

  constructor(session: Session, stack: LiveInstallation, candidate: Release, earlier?: Release) {
    this.#session = session;
    this.#stack = stack;
    this.#candidate = candidate;
    this.#earlier = earlier;
    this.copyNamespace = new RehearsalNamespace(new LiveInstallation(this.#configOf(candidate), stack.client));
    this.#secrets = SecretCopier.open(stack, this.copyNamespace);
  }

  /** Makes the namespace, and proves that its network policies are enforced before any key or data is in it. */
  async isolate(): Promise<void> {
    const { copyNamespace } = this;
    const { interrupted } = this.#session;
    await copyNamespace.open((this.#stack.config as BackedUp).namespace, interrupted);
    const proofs = buildProofs(this.#configOf(this.#candidate));
    await (await this.#secrets).give(proofs, [], false);
    for (const proof of proofs) {
      const pod = copyNamespace.owned(proof);
      const result = await runOneOffPod(this.#stack.client, copyNamespace.namespace, pod, interrupted);
      if ("obstacle" in result)
        refuse(`Nothing was restored, since the isolation could not be tried. ${result.obstacle}`);
      const { exitCode, message } =
        statusesOf(result.pod).find(({ name }) => name === ISOLATION_STEP)?.state?.terminated ?? {};
      if (exitCode !== 0)
        refuse(`Nothing was restored, since a copy of FACE could send mail and call people. ${message ?? ""}`);
    }
    await copyNamespace.refuseOtherPolicies();
  }

  async listBackups(): Promise<Backup[]> {
    const { lister, programs, reader } = this.#build(this.#candidate).copy;
    if (reader) await this.copyNamespace.put([reader]);
    await (await this.#secrets).give([lister], programs, true);
    return ((await this.#run(lister)) as Results["list"]).backups;
  }

  /** Restores the data, then deletes the copy's login to the backups. Gives the seconds that the data took. */
  async restore(backup: BackupManifest): Promise<number> {
    const { config, copy } = this.#build(this.#earlier ?? this.#candidate, backup);
    const secrets = await this.#secrets;
    const restorers = copy.restorersOf(backup);
    await secrets.give([copy.store, ...restorers], copy.programs, true);
    await this.copyNamespace.put([...copy.prerequisites, copy.store]);
    // `suspended` skips the smoke test, since there is no sleeve yet to send a request to.
    const store = await this.#awaitHealth({ ...config, suspended: true }, [copy.store]);
    if (store.outcome === "failed") refuse(`The copy's store does not start. ${store.cause ?? ""}`);
    const began = Date.now();
    for (const pod of restorers) await this.#run(pod);
    await secrets.keepOnly([copy.store, ...buildProofs(config)]);
    return secondsSince(began);
  }

  /** Starts a release on the copy's data, and runs the built-in checks and then the user's. */
  async boot(release: Release, backup: BackupManifest): Promise<BootRun> {
    const { config, copy } = this.#build(release, backup);
    const secrets = await this.#secrets;
    await this.copyNamespace.refuseOtherPolicies();
    await secrets.give(copy.stages.flat(), copy.programs, false);
    const began = Date.now();
    let health = await this.#import(config, copy, backup);
    for (const [index, stage] of copy.stages.entries()) {
      if (health?.outcome === "failed") break;
      await this.copyNamespace.put(stage);
      health = await this.#awaitHealth(config, copy.stages.slice(0, index + 1).flat());
    }
    const { outcome, cause, log, release: ran = releaseOf(config) } = health ?? {};
    // The kubectl hint is dropped, since the pod that it names is about to be deleted.
    const shortCause = cause?.replace(/ (Read|See) why with: kubectl .*/, "");
    if (outcome !== "verified") return { release: ran, passed: false, cause: shortCause, log, checks: [] };

    const readySeconds = secondsSince(began);
    const ownedChecks = copy.checks.map((check) => ({ ...check, pod: this.copyNamespace.owned(check.pod) }));
    const checkPods = ownedChecks.map(({ pod }) => pod);
    await secrets.give(checkPods, [], true);
    const { installation, namespace } = this.copyNamespace;
    const checks = await runChecks(this.#session, installation, namespace, ownedChecks);
    this.#session.interrupted.throwIfAborted();
    return { release: ran, passed: checks.every(({ passed }) => passed), readySeconds, checks };
  }

  leaveCandidate(backup: BackupManifest): Promise<void> {
    return this.copyNamespace.put(this.#build(this.#candidate, backup).copy.stages.flat());
  }

  /** Boots the candidate's control plane once with the earlier build's database, as the operator would. */
  async #import(config: BackedUp, copy: Copy, backup: BackupManifest): Promise<Outcome | undefined> {
    if (!this.#earlier) return undefined;
    const importer = copy.importerOf(this.#build(this.#earlier, backup).copy);
    await (await this.#secrets).give([importer], copy.programs, false);
    await this.copyNamespace.put([importer]);
    // `suspended` skips the smoke test, since there is no sleeve yet to send a request to.
    const health = await this.#awaitHealth({ ...config, suspended: true }, [importer]);
    if (health.outcome === "failed") return health;
    const { client } = this.#stack;
    const { items } = await client.list<LivePod>(
      { ...PODS, namespace: this.copyNamespace.namespace },
      { labelSelector: `${INSTANCE_LABEL}=${importer.metadata.name}` },
    );
    const logs = items.map((pod) => Array.fromAsync(logLinesOf(client, pod, { container: NAMES.backend })));
    const fault = findImportFault(buildNamed(config.build), (await Promise.all(logs)).flat());
    return fault ? { outcome: "failed", cause: `The import is not known to have worked. ${fault}` } : health;
  }

  #configOf(release: Release, backup?: BackupManifest): BackedUp {
    const config = copyOf(this.#stack.config as BackedUp, release, backup && totalOf(backup, "bytes"));
    const readyTimeoutSeconds = config.readyTimeoutSeconds ?? rolloutSecondsOf(partsOf(config).controlPlane.spec);
    return { ...config, readyTimeoutSeconds, systems: [face] };
  }

  #build(release: Release, backup?: BackupManifest): { config: BackedUp; copy: Copy } {
    const config = this.#configOf(release, backup);
    return { config, copy: buildCopy(config, planStack(config, { bundle: bundleOwnProgram })) };
  }

  async #awaitHealth(config: BackedUp, workloads: readonly Manifest[]): Promise<Outcome> {
    const { installation } = this.copyNamespace;
    const { environment, systems } = config;
    const ended = new AbortController();
    const declared = workloads.map((object) => ({ object }));
    const plan = buildPlan({ environment, systems, declared, exceptions: [], existingSecrets: [] });
    const watching = new RolloutWatch(installation, plan, this.#session.say).run(ended.signal);
    const outcome = await awaitHealth(this.#session, { installation, config, plan, advice: "" }).finally(() =>
      ended.abort(),
    );
    await watching;
    this.#session.interrupted.throwIfAborted();
    return outcome;
  }

  #run(pod: Manifest): Promise<unknown> {
    const { say, interrupted: signal } = this.#session;
    const where = { client: this.#stack.client, namespace: this.copyNamespace.namespace, signal };
    return runPod(where, this.copyNamespace.owned(pod), (followed) =>
      readResult(followed, NAMES.backup, (message) => say(`  ${message}`)).catch((error: unknown) =>
        refuse((error as Error).message),
      ),
    );
  }
}

function secondsSince(time: number): number {
  return Math.round((Date.now() - time) / 1000);
}
