/** Whether the servers that the workloads need answer from inside the cluster. */
import type { KubeClient } from "../../lib/kube/client.ts";
import { NAMESPACES } from "../../lib/kube/types.ts";
import { buildNamespace } from "../../model/kube/objects.ts";
import { namespaceOf } from "../../model/plan/plan.ts";
import type { Server } from "../../model/plan/types.ts";
import { buildDialler, buildOneOffPod, ONE_OFF_LABEL } from "../../model/pod/one-off.ts";
import { imageFields } from "../../model/pod/image.ts";
import { canonicalJson } from "../../model/values/digest.ts";
import { qualifyEndpoint } from "../../model/values/endpoint.ts";
import { PROJECT } from "../../model/values/problem.ts";
import { removeLeftovers, runOneOffPod } from "../cluster/one-off-pod.ts";
import { hasNamespace, type Check, type Finding, type DoctorContext, type Unchecked } from "./check.ts";

type Unreachable = Server & { workload: string; failure: string };

export const checkReach: Check = async (context) => {
  const { installation, plan, interrupted } = context;
  const { config, client } = installation;
  const image = imageFields(config.nodeImage, config);
  const oneOffPods = plan.pods.flatMap(({ object, pod }) => {
    const namespace = namespaceOf(object);
    const all = plan.systems.flatMap((system) => system.serversOf?.(pod) ?? []);
    const servers = all.filter((server) => !isYetToCome(server, namespace, context));
    const urls = servers.map(({ url }) => url);
    const oneOffPod = buildOneOffPod(object, [buildDialler(urls, image)], config.pods);
    return servers.length > 0 ? { namespace, workload: object.metadata.name, servers, oneOffPod } : [];
  });
  if (oneOffPods.length === 0) return undefined;

  // Workloads that would get the same one-off pod share one.
  const distinct = new Map(
    oneOffPods.toReversed().map((dial) => [canonicalJson([dial.namespace, dial.oneOffPod]), dial]),
  );
  const results = [...Map.groupBy([...distinct.values()].reverse(), ({ namespace }) => namespace)].map(
    ([installed, dials]) =>
      inNamespace(client, installed, hasNamespace(context, installed), (namespace) =>
        Promise.all(
          dials.map(async ({ workload, servers, oneOffPod }): Promise<(Unreachable | Unchecked)[]> => {
            const result = await runOneOffPod(client, namespace, oneOffPod, interrupted);
            if ("obstacle" in result) return [{ unchecked: result.obstacle }];
            const said = result.pod.status?.containerStatuses?.find(({ name }) => name === "dial")?.state?.terminated;
            if (!said?.message?.startsWith("["))
              return [
                { unchecked: `The short pod exited with code ${said?.exitCode ?? ""}. Check ${PROJECT}:nodeImage.` },
              ];
            const failures = JSON.parse(said.message) as string[];
            return servers.flatMap((server, index) =>
              failures[index] ? { ...server, workload, failure: failures[index] } : [],
            );
          }),
        ),
      ),
  );
  // Each unreachable server is reported once, for the first workload that cannot reach it.
  const all = (await Promise.all(results)).flat(2);
  return [...Map.groupBy(all, (failure) => ("url" in failure ? failure.url : failure)).values()].flatMap(([first]) =>
    first && "url" in first ? describe(first) : (first ?? []),
  );
};

function describe({ name, url, setting, workload, failure }: Unreachable): Finding {
  return {
    what: `The ${name} at ${URL.parse(url)?.origin ?? url} does not answer a pod like ${workload}: ${failure}.`,
    fix: `Check that it runs, ${PROJECT}:${setting}, and the network policies and the proxy on the way.`,
  };
}

/** Whether the server is one of the stack's own, which does not run before the first deploy. */
function isYetToCome({ url }: Server, installed: string, { deployed, plan }: DoctorContext): boolean {
  const host = qualifyEndpoint(URL.parse(url)?.hostname ?? "", installed);
  return (
    !deployed &&
    plan.entries.some(
      ({ object }) => object.kind === "Service" && `${object.metadata.name}.${namespaceOf(object)}` === host,
    )
  );
}

/** Calls `run` in the stack's namespace or, before the first deploy has made that, in a temporary one. */
async function inNamespace<T>(
  client: KubeClient,
  installed: string,
  exists: boolean,
  run: (name: string) => Promise<T>,
): Promise<T> {
  if (exists) return run(installed);
  const { metadata, ...rest } = buildNamespace("", "restricted", { [ONE_OFF_LABEL]: "true" });
  const temporary = await client.create(NAMESPACES, { ...rest, metadata: { ...metadata, generateName: "facectl-" } });
  try {
    await removeLeftovers(client, NAMESPACES);
    return await run(temporary.metadata.name);
  } finally {
    await client.delete(NAMESPACES, temporary);
  }
}
