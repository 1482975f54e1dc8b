/** Tells the receivers of `face:notify` what a command has done. Nothing here changes the command's outcome. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { KubeObject } from "../../lib/kube/client.ts";
import { SECRETS, secretValue } from "../../lib/kube/types.ts";
import { inParallel } from "../../lib/parallel.ts";
import { messageOf } from "../../lib/process/log.ts";
import { postWebhook, WEBHOOK_MS } from "../../lib/webhook.ts";
import type { FaceConfig } from "../../model/face/config.ts";
import { eventsOf, messageOfNotice, messageOfWave, type Notice } from "../../model/face/notify/message.ts";
import { buildPayload, type Receiver } from "../../model/face/notify/payloads.ts";
import { SERVICES, servicesFor, type Service } from "../../model/face/notify/settings.ts";
import type { StackConfig } from "../../model/stack/stack.ts";
import { redacted } from "../../model/values/secrecy.ts";
import type { Engine } from "../project/engine.ts";
import type { ConnectOptions, LiveInstallation } from "./live-installation.ts";

export interface StackNotice {
  stack: string;
  config: StackConfig & FaceConfig;
  notice: Notice;
}

interface Sender {
  say: (text: string) => void;
  connect: (config: StackConfig, options?: ConnectOptions) => Promise<LiveInstallation>;
  engine: (stack: string) => Engine;
}

/** This leaves time to ask Pulumi for the address, and to send the message. */
const CLUSTER_MS = 1500;
const STACKS_AT_ONCE = 16;

/** Adds a notice, if the stack has receivers. It replaces an earlier step of the same restore or rehearsal. */
export function addNotice(
  { notices }: { notices: StackNotice[] },
  { name: stack, config }: { name: string; config: StackConfig },
  details: Omit<Notice, "stack" | "namespace">,
): void {
  if (!("notify" in config)) return;
  const last = notices.at(-1);
  const hasSteps = details.event === "restore" || details.event === "rehearsal";
  if (hasSteps && last?.stack === stack && last.notice.event === details.event) notices.pop();
  const { namespace } = config as StackNotice["config"];
  notices.push({ stack, config: config as StackNotice["config"], notice: { stack, namespace, ...details } });
}

/** Sends each notice, or for a `wave` one summary to each address. An address hears only of the stacks that name it. */
export async function sendNotices(sender: Sender, notices: readonly StackNotice[], wave?: number): Promise<void> {
  if (notices.length === 0) return;
  const signal = AbortSignal.timeout(WEBHOOK_MS);
  const warnings = new Set<string>();
  const warn = (service: Service) => (error: unknown) =>
    void warnings.add(`Warning: face:notify.${service} was not told, since ${messageOf(error)}.`);
  const tooLate = once(signal, "abort").then(() => Promise.reject(new Error("its address was not read in time")));
  tooLate.catch(() => undefined);

  const wanted = notices.flatMap((told) =>
    servicesFor(told.config.notify, eventsOf(told.notice)).map((service) => ({ told, service })),
  );
  const addressed = await inParallel(wanted, STACKS_AT_ONCE, async ({ told, service }) => {
    const reading = signal.aborted ? tooLate : Promise.race([readReceiver(sender, told, service), tooLate]);
    const receiver = await reading.catch(warn(service));
    return receiver ? [{ receiver, notice: redacted(told.notice) as Notice }] : [];
  });
  const byAddress = Map.groupBy(addressed.flat(), ({ receiver }) => JSON.stringify(receiver));
  const deliveries = [...byAddress].map(async ([address, group]) => {
    const receiver = JSON.parse(address) as Receiver;
    const all = group.map(({ notice }) => notice);
    try {
      for (const message of wave === undefined ? all.map(messageOfNotice) : [messageOfWave(wave, all)]) {
        const payload = buildPayload(receiver, message, { id: randomUUID(), time: new Date() });
        await postWebhook(receiver.url, payload, signal);
      }
    } catch (error) {
      warn(receiver.service)(error);
    }
  });
  await Promise.all(deliveries);
  for (const warning of warnings) sender.say(warning);
}

/** Reads the address from the cluster. If that has none, as after a failed first deploy, the stack's file may. */
async function readReceiver(sender: Sender, { stack, config }: StackNotice, service: Service): Promise<Receiver> {
  const { secret: name, settings } = SERVICES[service];
  const read = async (): Promise<KubeObject | undefined> => {
    const installation = await sender.connect(config, { timeoutMs: CLUSTER_MS });
    return installation.get({ ...SECRETS, namespace: config.namespace }, name).finally(() => installation.close());
  };
  const secret = await read().catch(() => undefined);
  const url = secretValue(secret, "url");
  if (url) return { service, url, key: secretValue(secret, "key") };

  const lack = new Error(`its address cannot be read from Secret ${name}`);
  if (!config.givenSecrets.includes(settings.url)) throw lack;
  const values = Object.values(settings).map((setting) => sender.engine(stack).setting(setting));
  const [given = "", key] = await Promise.all(values).catch(() => Promise.reject(lack));
  return { service, url: given, key };
}
