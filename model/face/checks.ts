/** `face:checks`: the user's own containers, which try FACE after a deploy and in a rehearsal. */
import * as z from "zod";
import { buildDeployment } from "../kube/objects.ts";
import type { Check } from "../plan/types.ts";
import { literals, mergeEnv } from "../pod/env.ts";
import { oneOffPodOf } from "../pod/one-off.ts";
import { confined, runAs, sized } from "../pod/hardening.ts";
import { withHouseRules } from "../pod/house-rules.ts";
import type { HouseRules } from "../pod/house-schema.ts";
import { imageFields, pullSecretRefs, type Pulling } from "../pod/image.ts";
import { overrideResources } from "../pod/resources.ts";
import * as field from "../values/fields.ts";
import { NAMES, PORTS } from "./contract.ts";

const check = z.object({
  name: field.dnsLabel.describe("Its name in reports."),
  image: field.image.describe("Its image. It passes if the container exits with 0."),
  command: z.array(z.string()).min(1).optional().describe("Replaces the image's entrypoint."),
  args: z.array(z.string()).optional().describe("Replaces the image's arguments."),
  env: z.array(field.envVar).max(100).optional().describe("Variables besides FACE_URL and FACE_TENANT."),
  timeoutSeconds: z.int().min(1).max(3600).default(60).describe("How long it may run."),
  resources: field.placement.resources,
});

export const checksSection = z
  .array(check)
  .max(20)
  .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, "Give each check a name of its own.");

export interface CheckOptions extends Pulling {
  checks?: z.output<typeof checksSection>;
  namespace: string;
  tenant: string;
  pods?: HouseRules;
}

export function buildChecks(options: CheckOptions): Check[] {
  const { checks = [], namespace, tenant, pods: rules } = options;
  const given = literals({ FACE_URL: `http://${NAMES.sleeve}:${PORTS.sleeveService}`, FACE_TENANT: tenant });
  return checks.map(({ name, image, command, args, env = [], resources, timeoutSeconds }) => {
    const container = {
      name,
      ...imageFields(image, options),
      command,
      args,
      env: mergeEnv(given, env),
      resources: overrideResources(sized(["20m", "64Mi"], ["1", "512Mi"]), resources),
      securityContext: confined(),
    };
    const pod = { containers: [container], securityContext: runAs(1000), imagePullSecrets: pullSecretRefs(options) };
    const identity = { app: NAMES.check, name: NAMES.check, namespace };
    const { template } = withHouseRules(buildDeployment(identity, pod, {}), rules).spec;
    return { name, seconds: timeoutSeconds, pod: oneOffPodOf(template, `${NAMES.check}-`, timeoutSeconds) };
  });
}
