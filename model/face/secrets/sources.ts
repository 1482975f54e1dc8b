/** Which Secrets a stack makes, and where each value comes from. A Secret has one source, and so one creator. */
import type { SecretSetting } from "../../plan/types.ts";
import { formatPath, type Problem } from "../../values/problem.ts";
import { adminSecretName, NAMES, SECRETS } from "../contract.ts";
import { SERVICES } from "../notify/settings.ts";

interface Slot extends SecretSetting {
  /** The Secret's name. It is undefined for the admin Secret, which is named after the control plane. */
  secret: string | undefined;
  key: string;
  /** It is set if the Secret is of no use without this key. */
  required?: true;
}

const { session, envelope, meshCa, admin, oauth, license, sharedStore } = SECRETS;
const { slack, teams, webhook } = SERVICES;

function keyPair<Prefix extends string>(
  prefix: Prefix,
  { name: secret }: { name: string },
): Record<`${Prefix}AccessKey` | `${Prefix}SecretKey`, Slot> {
  const { accessKey, secretKey } = sharedStore;
  return {
    [`${prefix}AccessKey`]: { secret, key: accessKey, required: true, description: `The id in ${secret}.` },
    [`${prefix}SecretKey`]: { secret, key: secretKey, required: true, description: `The key in ${secret}.` },
  } as ReturnType<typeof keyPair<Prefix>>;
}

/** The current envelope key has no setting: one edited line must not be able to replace it. */
export const FACE_SECRET_SETTINGS = {
  meshCaCert: {
    secret: meshCa.name,
    key: meshCa.cert,
    required: true,
    mayBePlain: true,
    description: "The mesh CA, as PEM.",
  },
  meshCaKey: { secret: meshCa.name, key: meshCa.key, required: true, description: "The mesh CA's key, as PEM." },
  sessionSecret: { secret: session.name, key: session.key, description: "Used instead of a generated session secret." },
  adminPassword: { secret: undefined, key: admin.password, description: "Used instead of a generated admin password." },
  ...keyPair("objectStore", sharedStore),
  ...keyPair("objectStoreApp", SECRETS.appStore),
  ...keyPair("objectStoreLitestream", SECRETS.litestreamStore),
  ...keyPair("objectStoreVacuum", SECRETS.vacuumStore),
  ...keyPair("backup", SECRETS.backup),
  ...keyPair("backupReader", SECRETS.backupReader),
  restoredEnvelopeKeys: {
    secret: envelope.name,
    key: envelope.retired,
    description: "Earlier envelope keys, which only open data. facectl restore sets it.",
  },
  oauthClientId: { secret: oauth.name, key: oauth.clientId, mayBePlain: true, description: "The SSO client id." },
  oauthAllowedEmails: {
    secret: oauth.name,
    key: oauth.allowedEmails,
    mayBePlain: true,
    description: "Who may use SSO.",
  },
  license: { secret: license.name, key: license.license, description: "The signed licence." },
  licensePublicKey: { secret: license.name, key: license.publicKey, mayBePlain: true, description: "Its public key." },
  notifySlackUrl: { secret: slack.secret, key: "url", description: "The URL of Slack's incoming webhook." },
  notifyTeamsUrl: { secret: teams.secret, key: "url", description: "The URL of the Teams workflow." },
  notifyWebhookUrl: {
    secret: webhook.secret,
    key: "url",
    required: true,
    description: "The URL that takes CloudEvents.",
  },
  notifyWebhookKey: {
    secret: webhook.secret,
    key: "key",
    required: true,
    description: "The key that signs those, as base64.",
  },
} satisfies Record<string, Slot>;

export type FaceSecretSetting = keyof typeof FACE_SECRET_SETTINGS;

export type ValueSource =
  | { from: "setting"; setting: FaceSecretSetting }
  | { from: "literal"; value: string }
  | { from: "password"; id: string }
  /** These generations of the envelope key, and the keys of a setting, joined by commas. */
  | { from: "keys"; generations: number[]; setting?: FaceSecretSetting };

/** The source of each value, by Secret and then by key. */
export type SecretSources = Record<string, Record<string, ValueSource>>;

export interface SecretChoices {
  controlPlaneName: string;
  adminEmail: string;
  bundledStore: boolean;
  keyGeneration: number;
  existingSecrets: readonly string[];
  givenSecrets: readonly string[];
}

export function slotsOf(controlPlaneName: string): (Slot & { setting: FaceSecretSetting; secret: string })[] {
  return Object.entries<Slot>(FACE_SECRET_SETTINGS).map(([setting, slot]) => ({
    ...slot,
    setting: setting as FaceSecretSetting,
    secret: slot.secret ?? adminSecretName(controlPlaneName),
  }));
}

export function chooseSecretSources(choices: SecretChoices): SecretSources {
  // An id names a Pulumi resource. Changing one makes a new value.
  const password = (id: string): ValueSource => ({ from: "password", id });
  const retired = Array.from({ length: choices.keyGeneration - 1 }, (_none, index) => index + 1);
  const sources: SecretSources = {
    [envelope.name]: {
      [envelope.key]: { from: "keys", generations: [choices.keyGeneration] },
      // Retired keys share the current key's Secret, so that a rotation is one write.
      ...(retired.length > 0 && { [envelope.retired]: { from: "keys", generations: retired } }),
    },
    [session.name]: { [session.key]: password("session-secret") },
    [adminSecretName(choices.controlPlaneName)]: {
      [admin.email]: { from: "literal", value: choices.adminEmail },
      [admin.password]: password("admin-password"),
    },
  };
  if (choices.bundledStore) {
    sources[sharedStore.name] = {
      [sharedStore.accessKey]: password("store-access-key"),
      [sharedStore.secretKey]: password("store-secret-key"),
    };
  }
  for (const { setting, secret, key } of slotsOf(choices.controlPlaneName)) {
    if (!choices.givenSecrets.includes(setting)) continue;
    const fields = (sources[secret] ??= {});
    fields[key] = fields[key]?.from === "keys" ? { ...fields[key], setting } : { from: "setting", setting };
  }
  return Object.fromEntries(Object.entries(sources).filter(([name]) => !choices.existingSecrets.includes(name)));
}

export function crossCheckSecrets(
  givenSecrets: readonly string[],
  existingSecrets: readonly string[],
  controlPlaneName: string = NAMES.controlPlane,
): Problem[] {
  const bySecret = Map.groupBy(slotsOf(controlPlaneName), (slot) => slot.secret);
  return [...bySecret].flatMap(([secret, slots]): Problem[] => {
    const given = slots.find(({ setting }) => givenSecrets.includes(setting));
    if (!given) return [];
    const other = formatPath([given.setting]);
    if (existingSecrets.includes(secret)) {
      const path = ["existingSecrets", existingSecrets.indexOf(secret)];
      return [
        { path, what: `${secret} is listed as existing, but ${other} also sets it`, fix: "Remove one of the two." },
      ];
    }
    return slots
      .filter(({ setting, required }) => required && !givenSecrets.includes(setting))
      .map(({ setting }) => ({
        path: [setting],
        what: `it is required with ${other}`,
        fix: `Set it with: pulumi config set --secret ${formatPath([setting])}`,
      }));
  });
}

/** The settings that would make a Secret, for a message that says how to supply it. */
export function settingsThatSupply(secret: string): string[] {
  return slotsOf(NAMES.controlPlane).flatMap((slot) => (slot.secret === secret ? [formatPath([slot.setting])] : []));
}
