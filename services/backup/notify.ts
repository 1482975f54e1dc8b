/** Tells the receivers of `face:notify` that a backup has failed. Nobody may be watching a scheduled one. */
import { randomUUID } from "node:crypto";
import { messageOf } from "../../lib/process/log.ts";
import { postWebhook, WEBHOOK_MS } from "../../lib/webhook.ts";
import { messageOfNotice } from "../../model/face/notify/message.ts";
import { buildPayload } from "../../model/face/notify/payloads.ts";
import { variableOf, type Service } from "../../model/face/notify/settings.ts";
import { masked } from "../../model/values/secrecy.ts";

/** Gives a warning for each receiver that was not told. It never rejects. */
export async function notifyOfFailure(env: NodeJS.ProcessEnv, action: string, cause: string): Promise<string[]> {
  const message = messageOfNotice({
    event: "backup",
    namespace: env.POD_NAMESPACE ?? "",
    action,
    outcome: "failed",
    ok: false,
    cause: String(masked(cause)),
  });
  const signal = AbortSignal.timeout(WEBHOOK_MS);
  const services = (env.BACKUP_NOTIFY?.split(",") ?? []) as Service[];
  const warnings = services.map(async (service) => {
    const receiver = { service, url: env[variableOf(service, "url")] ?? "", key: env[variableOf(service, "key")] };
    try {
      await postWebhook(receiver.url, buildPayload(receiver, message, { id: randomUUID(), time: new Date() }), signal);
      return [];
    } catch (error) {
      return `Warning: face:notify.${service} was not told, since ${messageOf(error)}.`;
    }
  });
  return (await Promise.all(warnings)).flat();
}
