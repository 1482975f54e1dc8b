/** The settings of each deploy in the history, in ConfigMaps beside the record. Equal settings share one. */
import { hasStatus, type KubeClient, type KubeObject } from "../../lib/kube/client.ts";
import { CONFIG_MAPS } from "../../lib/kube/types.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import type { Journal } from "../../model/stack/journal.ts";
import type { Settings } from "../../model/stack/settings.ts";
import { canonicalJson, digestOf } from "../../model/values/digest.ts";

const LABEL = "runink.org/settings";
const FILE = "settings.json";

/** Saves `added` in a ConfigMap that `record` owns, and deletes the saved settings that `journal` does not name. */
export async function keepSettings(
  client: KubeClient,
  record: KubeObject,
  journal: Journal,
  added: Settings,
): Promise<void> {
  const collection = { ...CONFIG_MAPS, namespace: namespaceOf(record) };
  const { name, uid } = record.metadata;
  const id = digestOf(added);
  const metadata = {
    name: `${name}-${id}`,
    labels: { [LABEL]: id },
    ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name, uid }],
  };
  await client.create(collection, { metadata, data: { [FILE]: canonicalJson(added) } }).catch((error: unknown) => {
    if (!hasStatus(error, 409)) throw error;
  });
  for (const saved of (await client.list(collection, { labelSelector: LABEL })).items) {
    if (!journal.some(({ settings }) => settings === saved.metadata.labels?.[LABEL]))
      await client.delete(collection, saved);
  }
}

/** Reads the saved settings, by digest. Edited settings have another digest, so the history no longer finds them. */
export async function readSettings(client: KubeClient, namespaces: readonly string[]): Promise<Map<string, Settings>> {
  const lists = namespaces.map((namespace) => client.list({ ...CONFIG_MAPS, namespace }, { labelSelector: LABEL }));
  const all = (await Promise.all(lists)).flatMap(({ items }) =>
    items.flatMap(({ data }) => {
      try {
        return [JSON.parse((data as Record<string, string>)[FILE] ?? "") as Settings];
      } catch {
        return [];
      }
    }),
  );
  return new Map(all.map((settings) => [digestOf(settings), settings]));
}
