/** Rules about what is run, and how it is kept running. */
import { idOf } from "../../kube/manifest.ts";
import { namespaceOf, resourcesOf } from "../../plan/plan.ts";
import { ADVISORY, known, WARN_IN_DEV } from "../../plan/rule.ts";
import type { Rule } from "../../plan/types.ts";
import { parseImage } from "../../pod/image.ts";
import { CONTROL_PLANE, FACE_INSTANCE } from "../kinds.ts";
import { isOperator } from "../operator.ts";
import { DEPRECATED_INFERENCE_FIELDS, OWN_FIELDS } from "../specs.ts";
import { backendsOf, runnersWithControlPlanes, type Backend } from "./backends.ts";

/** A mirror's copy of a digest is the same image. */
function identityOfImage({ container, origin }: Backend): string {
  const image = known(container.image ?? "", `the image of ${idOf(origin.object)}`);
  return parseImage(image).digest ?? image;
}

const sameImage: Rule = {
  id: "same-image",
  summary: "The control plane and its runners run the same image.",
  levels: WARN_IN_DEV,
  *check(plan) {
    for (const { runner, controlPlane } of runnersWithControlPlanes(plan)) {
      if (identityOfImage(runner) === identityOfImage(controlPlane)) continue;
      const what = `its image is not that of ${idOf(controlPlane.origin.object)}, and they share stored data`;
      yield { origin: runner.origin, field: ["image"], what, fix: "Set the image in face:images.backend alone." };
    }
  },
};

const livenessNotReadyz: Rule = {
  id: "liveness-not-readyz",
  summary: "No probe that restarts the backend asks /readyz.",
  levels: WARN_IN_DEV,
  *check(plan) {
    for (const { origin, container } of backendsOf(plan)) {
      const paths = [container.livenessProbe, container.startupProbe].map((probe) => probe?.httpGet?.path ?? "");
      if (!paths.some((path) => /^\/+readyz\b/.test(known(path, "a probe's path")))) continue;
      const what = "its liveness or startup probe asks /readyz, so one shared fault would restart every pod";
      yield {
        origin,
        field: ["probes"],
        what,
        fix: "Use /readyz for readinessPath only, and /livez for livenessPath.",
      };
    }
  },
};

const noDeprecatedFields: Rule = {
  id: "no-deprecated-fields",
  summary: "No deprecated field is set.",
  levels: ADVISORY,
  *check(plan) {
    for (const { origin, spec } of resourcesOf(plan, FACE_INSTANCE)) {
      for (const name of DEPRECATED_INFERENCE_FIELDS.filter((field) => spec.inference?.[field] !== undefined)) {
        const what = `inference.${name} is deprecated and has no effect`;
        yield { origin, field: ["inference", name], what, fix: "Remove it." };
      }
    }
  },
};

const vendorFields: Rule = {
  id: "vendor-fields",
  summary: "Without this project's operator, a spec sets only the fields that the vendor's manual has.",
  levels: ADVISORY,
  *check(plan) {
    const served = new Set(plan.declared.flatMap(({ object }) => (isOperator(object) ? namespaceOf(object) : [])));
    for (const { origin, ...resource } of [...resourcesOf(plan, CONTROL_PLANE), ...resourcesOf(plan, FACE_INSTANCE)]) {
      if (served.has(namespaceOf(resource))) continue;
      for (const name of OWN_FIELDS.filter((field) => field in resource.spec)) {
        const what = `the stack does not install this project's operator, and the vendor's does not know ${name}`;
        yield { origin, field: [name], what, fix: "Remove it, or install the operator." };
      }
    }
  },
};

export const RELEASE_RULES = [sameImage, livenessNotReadyz, noDeprecatedFields, vendorFields];
