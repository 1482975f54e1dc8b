/** FACE's three custom resource kinds. */
import * as z from "zod";
import type { CustomKind } from "../kube/crd.ts";
import type { WithSpec } from "../kube/manifest.ts";
import { conditions } from "../kube/status.ts";
import { LABEL_PATTERN, NAME_PATTERN } from "../values/fields.ts";
import { runnerName } from "./contract.ts";
import * as specs from "./specs.ts";

export const PHASES = ["Pending", "Provisioning", "Ready", "Degraded", "Suspended"] as const;
export type Phase = (typeof PHASES)[number];

const status = z
  .object({
    phase: z.enum(PHASES).describe("The state of the generation in observedGeneration."),
    observedGeneration: z.int().describe("The generation that this status describes."),
    conditions: conditions.describe(
      "Ready and Degraded; and, while they hold, warnings such as ReplicaBehind, ClaimAtRisk or Paused.",
    ),
    allocatedCpu: z.string().describe("The backend's CPU request."),
    allocatedMemory: z.string().describe("The backend's memory request."),
    envelopeKeyFingerprint: z.string().describe("Identifies the key that the data is sealed with."),
    retiredKeyFingerprints: z.array(z.string()).describe("The earlier keys, which older data still needs."),
    dataLocation: specs.dataLocation.describe("Where the data is. Recorded once a pod has started."),
    meshCaExpiresAt: z.string().describe("When the mesh CA's certificate ends."),
    handEdited: z.boolean().describe("Whether someone changed a spec that Pulumi wrote."),
  })
  .partial();
export type WorkloadStatus = z.output<typeof status>;

export type ControlPlane = WithSpec<specs.ControlPlaneSpec> & { status?: WorkloadStatus };
export type FaceInstance = WithSpec<specs.FaceInstanceSpec> & { status?: WorkloadStatus };
export type ClientInstance = WithSpec<specs.ClientInstanceSpec>;

/** If this is `false` on a ControlPlane, the operator creates none of its Secrets, so that each has one creator. */
export const CREATE_SECRETS_ANNOTATION = "runink.org/create-secrets";

/** A ControlPlane has the fingerprint of its envelope key here, once a copy is kept outside the cluster. */
export const ESCROW_ANNOTATION = "runink.org/escrowed-key";

export const MAX_INSTANCE_NAME = 63 - runnerName("").length;

// An atomic spec is replaced whole by a forced apply, so fields that someone added by hand do not outlive it.
const ATOMIC = { "x-kubernetes-map-type": "atomic" };
const READY = '.status.conditions[?(@.type=="Ready")]';
const STATE_COLUMNS = [
  { name: "Phase", jsonPath: ".status.phase" },
  { name: "Reason", jsonPath: `${READY}.reason` },
];
const WIDE_COLUMNS = [
  { name: "Image", jsonPath: ".spec.image", priority: 1 },
  { name: "Message", jsonPath: `${READY}.message`, priority: 1 },
];

export const CONTROL_PLANE: CustomKind<specs.ControlPlaneSpec> = {
  group: "runink.org",
  version: "v1alpha1",
  kind: "ControlPlane",
  plural: "controlplanes",
  shortNames: ["cp"],
  spec: specs.controlPlaneSpec.meta(ATOMIC),
  status,
  name: { pattern: NAME_PATTERN, maxLength: 63, reason: "it names a Service, so it also starts with a letter" },
  columns: [{ name: "Tenant", jsonPath: ".status.dataLocation.tenant" }, ...STATE_COLUMNS, ...WIDE_COLUMNS],
};

export const FACE_INSTANCE: CustomKind<specs.FaceInstanceSpec> = {
  group: "runink.org",
  version: "v1alpha1",
  kind: "FaceInstance",
  plural: "faceinstances",
  shortNames: ["fi"],
  spec: specs.faceInstanceSpec.meta(ATOMIC),
  status,
  name: { pattern: LABEL_PATTERN, maxLength: MAX_INSTANCE_NAME, reason: `its Service is ${runnerName("<name>")}` },
  columns: [
    { name: "Tenant", jsonPath: ".spec.tenant" },
    ...STATE_COLUMNS,
    { name: "CPU", jsonPath: ".status.allocatedCpu" },
    { name: "Memory", jsonPath: ".status.allocatedMemory" },
    ...WIDE_COLUMNS,
  ],
};

export const CLIENT_INSTANCE: CustomKind<specs.ClientInstanceSpec> = {
  group: "core.runink.org",
  version: "v1alpha1",
  kind: "ClientInstance",
  plural: "clientinstances",
  spec: specs.clientInstanceSpec,
  columns: [
    { name: "App", jsonPath: ".spec.app" },
    { name: "Tenant", jsonPath: ".spec.tenant" },
    { name: "Tier", jsonPath: ".spec.subscription.tier" },
  ],
};

export const FACE_KINDS: readonly CustomKind[] = [CONTROL_PLANE, FACE_INSTANCE, CLIENT_INSTANCE];
