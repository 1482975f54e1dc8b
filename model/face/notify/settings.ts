/** `face:notify`: who hears what has happened to a stack. The address of each receiver is in a Secret. */
import * as z from "zod";
import { formatPath, type Problem } from "../../values/problem.ts";

export const EVENTS = ["deploy", "rollback", "override", "restore", "rehearsal", "backup"] as const;
export type Event = (typeof EVENTS)[number];

/** Each service's Secret, and the secret setting that gives each key of that. */
export const SERVICES = {
  slack: { secret: "face-notify-slack", settings: { url: "notifySlackUrl" } },
  teams: { secret: "face-notify-teams", settings: { url: "notifyTeamsUrl" } },
  webhook: { secret: "face-notify-webhook", settings: { url: "notifyWebhookUrl", key: "notifyWebhookKey" } },
} as const;
export type Service = keyof typeof SERVICES;

const receiver = z
  .object({ events: z.array(z.enum(EVENTS)).min(1).optional().describe("What it is told of; everything if unset.") })
  .optional();

export const notifySection = z
  .object({
    slack: receiver.describe("Posts to an incoming webhook of Slack."),
    teams: receiver.describe("Posts to the webhook of a Teams workflow."),
    webhook: receiver.describe("Posts signed CloudEvents."),
  })
  .refine((receivers) => Object.keys(receivers).length > 0, "Name a receiver, as in { slack: {} }.");
export type NotifySettings = z.output<typeof notifySection>;

/** The services that want to hear of any of these events. */
export function servicesFor(notify: NotifySettings | undefined, events: readonly Event[]): Service[] {
  return (Object.keys(SERVICES) as Service[]).filter(
    (service) => notify?.[service] && (notify[service].events ?? EVENTS).some((event) => events.includes(event)),
  );
}

/** Names the variable in which a backup's pod finds one key of a service's Secret. */
export function variableOf(service: Service, key: string): string {
  return `NOTIFY_${service}_${key}_SECRET`.toUpperCase();
}

export function findMissingAddresses(
  notify: NotifySettings | undefined,
  givenSecrets: readonly string[],
  existingSecrets: readonly string[],
): Problem[] {
  return servicesFor(notify, EVENTS).flatMap((service) => {
    const { secret, settings } = SERVICES[service];
    if (givenSecrets.includes(settings.url) || existingSecrets.includes(secret)) return [];
    const fix = `Set it with: pulumi config set --secret ${formatPath([settings.url])}. Or list ${secret} as an existing Secret.`;
    return { path: ["notify", service], what: "it has no address", fix };
  });
}
