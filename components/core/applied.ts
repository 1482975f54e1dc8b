/**
 * An update that is stopped while it waits for pods leaves the new spec in the cluster and the old one in the state.
 * Reverting the change would then do nothing. So each awaited object is annotated with its spec's digest and a count
 * of its specs, which makes a spec that the cluster does not have always differ from the state.
 */
import * as pulumi from "@pulumi/pulumi";
import { APPLIED_ANNOTATION, idOf, type Manifest } from "../../model/kube/manifest.ts";
import { digestOf } from "../../model/values/digest.ts";
import type { Observed } from "./observe.ts";
import { WAIT_ANNOTATION } from "./operated.ts";

export function markApplied(found: Observed | undefined): pulumi.ResourceTransformation {
  return ({ props, opts }) => {
    const object = props as Partial<Manifest> as Manifest;
    if (object.kind !== "Deployment" && !(object.spec && object.metadata.annotations?.[WAIT_ANNOTATION]))
      return undefined;
    const [had, count = "0"] =
      found?.awaited.get(idOf(object))?.metadata.annotations?.[APPLIED_ANNOTATION]?.split("/") ?? [];
    const mark = pulumi.output(object.spec as Record<string, string>).apply((spec) => {
      const digest = digestOf(spec, 8);
      return `${digest}/${digest === had ? count : Number(count) + 1}`;
    });
    const annotations = { ...object.metadata.annotations, [APPLIED_ANNOTATION]: mark };
    // Without the cluster there is no count to go on from.
    const ignoreChanges = found ? [] : [`metadata.annotations["${APPLIED_ANNOTATION}"]`];
    return {
      props: { ...props, metadata: { ...object.metadata, annotations } },
      opts: pulumi.mergeOptions(opts, { ignoreChanges }),
    };
  };
}
