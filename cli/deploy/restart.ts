/** `facectl restart`: replaces a workload's pods, after checking that no data is lost and that new pods can start. */
import { isReady, statusesOf, type LiveDeployment, type LivePod } from "../../lib/kube/rollout.ts";
import { DEPLOYMENTS } from "../../lib/kube/types.ts";
import { messageOf } from "../../lib/process/log.ts";
import { bundleOwnProgram } from "../../lib/programs.ts";
import { covers } from "../../model/kube/covers.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import type { Plan } from "../../model/plan/types.ts";
import { buildOneOffPod } from "../../model/pod/one-off.ts";
import { containersOf, secretReferencesOf } from "../../model/pod/inspect.ts";
import { withSidecarsOf } from "../../model/pod/sidecars.ts";
import type { JournalEntry } from "../../model/stack/journal.ts";
import { planStack, type StackConfig } from "../../model/stack/stack.ts";
import { cannotRun, refuse, type ExitCode } from "../output/failure.ts";
import { checkNewPod } from "../cluster/successor.ts";
import { runOneOffPod } from "../cluster/one-off-pod.ts";
import { findSecretFaults } from "../cluster/secrets.ts";
import { requireConfig } from "../project/stacks.ts";
import type { LiveInstallation } from "../cluster/live-installation.ts";
import { addNotice } from "../cluster/notices.ts";
import { actor, inSession, type CommonOptions, type Session } from "../cluster/session.ts";
import { isFailing, failingLogOf, PATIENCE_SECONDS } from "../cluster/watch.ts";
import { readNamespace, readWorkloads, type WorkloadState } from "../cluster/workloads.ts";
import { noteInPulumi } from "./deploy.ts";
import { allGatesPass, overridesUsed, runTimingGates, type Overrides } from "./gates.ts";

/** The annotation that `kubectl rollout restart` sets. */
const RESTARTED_AT = "kubectl.kubernetes.io/restartedAt";

type RestartOptions = Overrides & { stack: string };

interface Subject {
  installation: LiveInstallation;
  plan: Plan;
  entry: Plan["pods"][number];
  deployment: LiveDeployment;
}

export function restart(name: string, options: CommonOptions & RestartOptions): Promise<ExitCode> {
  return inSession(options, (session) => runRestart(session, name, options));
}

async function runRestart(
  session: Session,
  name: string,
  { stack, ...overrides }: RestartOptions,
): Promise<{ ok: boolean; stack: string; workload: string }> {
  const config = await requireConfig(session.directory, stack);
  const plan = planStack(config, { bundle: bundleOwnProgram });
  const workloads = plan.pods.filter(({ object, pattern }) => object.kind === "Deployment" && !pattern);
  const entry = workloads.find(({ object }) => object.metadata.name === name);
  const names = workloads.map(({ object }) => object.metadata.name).join(", ");
  if (!entry) cannotRun(`${stack} has no workload ${name}. It has: ${names}.`);

  const installation = await session.connect(config);
  const collection = { ...DEPLOYMENTS, namespace: namespaceOf(entry.object) };
  const deployment = await installation.client.get<LiveDeployment>(collection, name);
  if (!deployment?.spec.replicas) refuseRestart(name, "It is not running.");
  const subject = { installation, plan, entry, deployment };
  const state = await stateOf(subject);
  const old = state.pods.filter(({ metadata }) => !metadata.deletionTimestamp);
  const hasDowntime = deployment.spec.strategy?.type === "Recreate" && old.some(isReady);
  const gates = hasDowntime ? await runTimingGates(session, { name: stack, config }, overrides) : [];
  if (!allGatesPass(gates))
    refuseRestart(name, "It would be down for a moment. To go on all the same, add --override with a --reason.");
  // Sidecars that have been waiting come with this restart.
  const isWaiting = state.remarks.some(({ reason }) => reason === "SidecarsWaiting");
  const next = isWaiting ? withSidecarsOf(deployment, entry.pod) : deployment;
  const danger =
    (await findDanger(subject, state)) ??
    (await findOtherImage(session, { ...subject, deployment: next }, old.find(isReady)));
  if (danger) refuseRestart(name, danger);
  if (session.interrupted.aborted) refuseRestart(name, "You interrupted it.");
  const overridden = overridesUsed(gates, overrides);
  if (overridden) await recordOverride(session, { name: stack, config }, `restart of ${name}`, overridden);

  // An operator undoes any edit of its Deployments, and under Recreate a rollout gains nothing over an eviction.
  if (!state.isOperated && deployment.spec.strategy?.type !== "Recreate") {
    session.say(`Rolling ${name}. Each pod stays until its successor is ready.`);
    const annotations = { ...deployment.spec.template.metadata?.annotations, [RESTARTED_AT]: new Date().toISOString() };
    await installation.client.replaceFields(collection, deployment, {
      "/spec/template/metadata/annotations": annotations,
    });
    await awaitSuccessors(session, subject, old);
  } else {
    // An operator gives them to its Deployment by itself, as soon as the pod is told to stop.
    const steps = next.spec.template.spec?.initContainers;
    if (!state.isOperated && !covers(deployment.spec.template.spec?.initContainers, steps))
      await installation.client.replaceFields(collection, deployment, { "/spec/template/spec/initContainers": steps });
    for (const pod of old) {
      session.say(`Stopping pod ${pod.metadata.name}.`);
      await installation.client
        .evict(pod)
        .catch((error: unknown) => refuseRestart(pod.metadata.name, messageOf(error)));
      await awaitSuccessors(session, subject, [pod]);
    }
  }
  session.say(`${name} has restarted, and is Ready.`);
  return { ok: true, stack, workload: name };
}

/** A restart is no update, so nothing else would record that it has passed a closed gate. */
async function recordOverride(
  session: Session,
  stack: { name: string; config: StackConfig },
  action: string,
  overrides: JournalEntry["overrides"],
): Promise<void> {
  const facts = { by: actor(), action, overrides };
  await noteInPulumi(session, session.engine(stack.name), { ...facts, at: new Date().toISOString(), release: {} });
  addNotice(session, stack, { ...facts, event: "override", outcome: "done", ok: true });
}

function refuseRestart(name: string, why: string): never {
  refuse(`${name} was not restarted. ${why}`);
}

async function stateOf({ installation, plan, entry }: Subject): Promise<WorkloadState> {
  const [state] = (await readWorkloads(installation, { ...plan, pods: [entry] })) as [WorkloadState];
  return state;
}

/** Finds why a restart is unsafe. It checks the live Deployment, since new pods come from that and not the file. */
async function findDanger(
  { installation, plan, entry, deployment }: Subject,
  state: WorkloadState,
): Promise<string | undefined> {
  const { namespace, pods, phase, message = "", remarks } = state;
  const pod = deployment.spec.template.spec ?? entry.pod;
  const live = { ...entry, object: deployment, pod, secrets: secretReferencesOf(pod) };
  const evidence = await readNamespace(installation, plan, namespace, new Date());
  if (!evidence.isComplete) return "You may not list Leases and claims, so its data cannot be known to be safe.";
  const ofData = plan.systems.map(({ observer }) => observer?.dryRun(live, plan, evidence)).find(Boolean);
  // If no pod is Ready, a restart can cost only data, so the other checks are skipped.
  if (ofData ?? !pods.some(isReady)) return ofData;
  const [ofSecrets] = await findSecretFaults(installation, plan, [live]);
  const isHeld = state.isOperated && phase !== "Ready";
  return (
    ofSecrets ??
    (isHeld ? `It serves, but is ${phase}: ${message}` : undefined) ??
    remarks.find(({ isFault, isUnrelatedToPod }) => isFault && !isUnrelatedToPod)?.message ??
    (await checkNewPod(installation, { ...deployment.spec.template, spec: pod }, namespace, pods))?.message
  );
}

/** Pulls the images in a one-off pod, to find a registry that is down or a tag that now names another image. */
async function findOtherImage(
  session: Session,
  { installation, deployment }: Subject,
  pod?: LivePod,
): Promise<string | undefined> {
  if (!pod?.spec) return undefined;
  const byImage = new Map(
    containersOf(deployment.spec.template.spec ?? pod.spec).map((container) => [container.image, container]),
  );
  // The command fails if the image has no shell, but by then the image has been pulled.
  const pulls = [...byImage.values()].map(({ name, image, imagePullPolicy }) => ({
    name,
    image,
    imagePullPolicy,
    command: ["sh", "-c", "exit"],
  }));
  const rules = { ...installation.config.pods, registryMirror: undefined };
  const oneOffPod = buildOneOffPod(deployment, pulls, rules, pod.spec.nodeName);
  const result = await runOneOffPod(installation.client, namespaceOf(pod), oneOffPod, session.interrupted);
  if ("obstacle" in result) {
    if (!result.isPullFailure) session.say(`Warning: its images were not tried. ${result.obstacle}`);
    return result.isPullFailure && result.obstacle;
  }
  const idOf = (holder: LivePod, container: string): string | undefined =>
    statusesOf(holder).find(({ name }) => name === container)?.imageID;
  const moved = pulls.find(({ name, image }) => {
    const [runs, pulled] = [pod, result.pod].map((holder) => idOf(holder, name));
    const isSameName = containersOf(pod.spec ?? { containers: [] }).some((container) => container.image === image);
    return runs && pulled && runs !== pulled && (isSameName || name === pod.spec?.containers[0]?.name);
  });
  return (
    moved &&
    `The tag ${moved.image ?? ""} now names another image than the one that runs. Deploy the one that you want by its digest.`
  );
}

async function awaitSuccessors(session: Session, subject: Subject, old: readonly LivePod[]): Promise<void> {
  const limit = subject.deployment.spec.progressDeadlineSeconds ?? 600;
  let seconds = 0;
  let failing = 0;
  let said = "";
  for (; ; seconds++) {
    await session.pause(1000);
    const state = await stateOf(subject);
    const isGone = !state.pods.some(({ metadata }) => old.some((oldPod) => oldPod.metadata.uid === metadata.uid));
    if (isGone && state.phase === "Ready") return;
    const line = `${state.name} is ${state.phase}. ${state.message ?? ""}`;
    if (state.reason !== said && state.phase !== "Ready") session.say(`  ${line}`);
    failing = isGone && isFailing(state) ? failing + 1 : 0;
    said = state.reason ?? "";
    if (session.interrupted.aborted) refuse("Interrupted. The restart that was begun goes on by itself.");
    if (failing < PATIENCE_SECONDS && seconds < limit) continue;
    for (const logLine of await failingLogOf(subject.installation, state)) session.say(`  | ${logLine}`);
    refuse(`${line} To look for the cause: facectl doctor`);
  }
}
