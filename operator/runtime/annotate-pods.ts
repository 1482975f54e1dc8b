import { TEMPLATE_ANNOTATION } from "../../lib/kube/rollout.ts";
import type { Deployment } from "../../model/kube/objects.ts";
import { digestOf } from "../../model/values/digest.ts";

/** Adds annotations to the pods, and one more that tells these pods from those of any other template. */
export function annotatePods(deployment: Deployment, annotations: Record<string, string>): Deployment {
  const { template } = deployment.spec;
  const allAnnotations = { ...template.metadata.annotations, ...annotations };
  const metadata = {
    ...template.metadata,
    annotations: { ...allAnnotations, [TEMPLATE_ANNOTATION]: digestOf([template, allAnnotations]) },
  };
  return { ...deployment, spec: { ...deployment.spec, template: { ...template, metadata } } };
}
