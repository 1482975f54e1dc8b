/** Builds the support archive: the report, the objects, the events and the logs, without secrets. */
import { strToU8, zipSync } from "fflate";
import { stringify } from "yaml";
import { statusesOf, type LivePod } from "../../lib/kube/rollout.ts";
import { EVENTS } from "../../lib/kube/types.ts";
import { messageOf } from "../../lib/process/log.ts";
import type { Manifest } from "../../model/kube/manifest.ts";
import { secretKeysOf } from "../../model/kube/objects.ts";
import { isRecordObject } from "../../model/plan/record.ts";
import { VERSION } from "../../model/plan/version.ts";
import { SECRETS_ANNOTATION } from "../../model/pod/inspect.ts";
import { masked, redacted } from "../../model/values/secrecy.ts";
import { ifAllowed } from "../cluster/workloads.ts";
import type { DoctorContext } from "./check.ts";

const LOG_LINES = 500;

/** The fields to omit. They repeat the object with its secrets unmasked, or hold a hash of secrets. */
const LEFT_OUT = ["managedFields", "kubectl.kubernetes.io/last-applied-configuration", SECRETS_ANNOTATION];

/** Each file's text, by its name. */
export type Files = Record<string, string>;

export function zip(files: Files): Uint8Array {
  return zipSync(Object.fromEntries(Object.entries(files).map(([name, text]) => [name, strToU8(text)])));
}

/** Collects the archive's files. Without `redact` it omits statuses, events and logs, which may hold secrets. */
export async function gather(context: DoctorContext, redact: ((text: string) => string) | undefined): Promise<Files> {
  const { installation, plan, objects, workloads } = context;
  const yamlOf = (documents: readonly Manifest[]): string =>
    documents
      .map((document) => redacted(masked(outlineOf(redact ? document : { ...document, status: undefined })), redact))
      .map((document) =>
        stringify(document, (key: unknown, value: unknown) => (LEFT_OUT.includes(String(key)) ? undefined : value), {
          lineWidth: 0,
          aliasDuplicateObjects: false,
        }),
      )
      .join("---\n");
  const pods = workloads.flatMap((workload) => workload.pods);
  const present = [...objects.flatMap(({ live }) => live ?? []), ...pods];
  const files: Files = {
    "versions.txt": `facectl ${VERSION}\nNode ${process.version}\nKubernetes ${await installation.client.version()}\n`,
    "plan.yaml": yamlOf(plan.entries.map(({ object }) => object)),
    "objects.yaml": yamlOf(present),
  };
  if (!redact)
    return {
      ...files,
      "logs.txt": "Events and logs are left out: you may not read the Secrets that they could show.\n",
    };

  // Other programs in the namespace have secrets that nobody here knows.
  const uids = new Set(present.map(({ metadata }) => metadata.uid));
  const lists = installation.namespaces.map((namespace) => ifAllowed(installation.list({ ...EVENTS, namespace })));
  const events = (await Promise.all(lists))
    .flatMap((list) => list ?? [])
    .filter((event) => uids.has((event.involvedObject as { uid: string }).uid));
  files["events.yaml"] = yamlOf(events);
  for (const pod of pods) for (const [name, text] of await logsOf(context, pod)) files[name] = redact(text);
  return files;
}

/** Reduces a Secret or a ConfigMap to its name and the names of its keys. */
function outlineOf(object: Manifest): object {
  if (!["Secret", "ConfigMap"].includes(object.kind) || isRecordObject(object)) return object;
  const { apiVersion, kind } = object;
  const { name, namespace } = object.metadata;
  return { apiVersion, kind, metadata: { name, namespace }, keys: secretKeysOf(object) };
}

function logsOf({ installation }: DoctorContext, pod: LivePod): Promise<[string, string][]> {
  const { metadata } = pod;
  const runs = statusesOf(pod).flatMap(({ name, restartCount }) =>
    [false, ...(restartCount > 0 ? [true] : [])].map((previous) => ({ name, previous })),
  );
  return Promise.all(
    runs.map(async ({ name, previous }): Promise<[string, string]> => {
      const lines = await installation
        .lastLogLines(pod, name, previous, LOG_LINES)
        .catch((error: unknown) => [`It cannot be read: ${messageOf(error)}`]);
      return [
        `logs/${metadata.namespace ?? ""}/${metadata.name}/${name}${previous ? ".previous" : ""}.log`,
        `${lines.join("\n")}\n`,
      ];
    }),
  );
}
