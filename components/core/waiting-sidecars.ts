/** Keeps the pod of a Deployment that Pulumi applies itself, while only this project's sidecars differ. */
import * as pulumi from "@pulumi/pulumi";
import { idOf, type Manifest } from "../../model/kube/manifest.ts";
import { podOf, SECRETS_ANNOTATION, templateOf } from "../../model/pod/inspect.ts";
import { isOwnSidecar, readSidecarsMark, SIDECARS_ANNOTATION, withSidecarsOf } from "../../model/pod/sidecars.ts";
import { digestOf } from "../../model/values/digest.ts";
import type { Observed } from "./observe.ts";

export function letSidecarsWait(found: Observed | undefined, now: Date): pulumi.ResourceTransformation {
  return ({ props, opts }) => {
    const object = props as Partial<Manifest> as Manifest;
    if (object.kind !== "Deployment" || !object.metadata.annotations?.[SIDECARS_ANNOTATION]) return undefined;
    const { sidecars } = readSidecarsMark(object);
    const { metadata, spec } = templateOf(withSidecarsOf(object)) ?? {};
    // The hash of the Secrets is an Output, which is known only after the options of a resource have been given.
    const rest = digestOf([metadata?.labels, { ...metadata?.annotations, [SECRETS_ANNOTATION]: "" }, spec]);
    const live = readSidecarsMark(found?.awaited.get(idOf(object)));
    const isKept = live.rest === rest;
    const since = live.sidecars === sidecars ? live.since : now.toISOString();
    const mark = [sidecars, rest, isKept ? since : undefined].join("/");
    const images = (podOf(object)?.initContainers ?? []).flatMap((container, index) =>
      isOwnSidecar(container)
        ? ["image", "imagePullPolicy"].map((field) => `spec.template.spec.initContainers[${index}].${field}`)
        : [],
    );
    const annotations = { ...object.metadata.annotations, [SIDECARS_ANNOTATION]: mark };
    return {
      props: { ...props, metadata: { ...object.metadata, annotations } },
      opts: pulumi.mergeOptions(opts, { ignoreChanges: isKept ? images : [] }),
    };
  };
}
