/** Admission policies that imitate what OpenShift and GKE Autopilot do to a pod. Neither platform is run. */
import { APP_LABEL } from "../../../model/kube/objects.ts";
import { IMAGE_TAGS } from "../../../sandbox/images/tags.ts";

export const PLATFORM_LABEL = { "face.test/platform": "imitated" };
export const ASSIGNED_ID = 1000680000;

const matchConstraints = {
  namespaceSelector: { matchLabels: PLATFORM_LABEL },
  resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
};

const inRange = (field: string) => `${field}.orValue(${ASSIGNED_ID}) == ${ASSIGNED_ID}`;

const VALIDATIONS = {
  "OpenShift: runAsUser or fsGroup is outside the namespace's range": [
    inRange("object.spec.?securityContext.runAsUser"),
    inRange("object.spec.?securityContext.fsGroup"),
    `(object.spec.containers + object.spec.?initContainers.orValue([])).all(c, ${inRange("c.?securityContext.runAsUser")})`,
  ].join(" && "),
  "Autopilot: host paths are not allowed": "object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))",
  "Autopilot: required anti-affinity needs 500m of CPU, and the host name as its key":
    "!object.spec.?affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution.hasValue()",
};

/** As OpenShift's constraint `restricted-v2` does, it fills in only the ids that a pod leaves out. */
const ASSIGNMENTS = ["runAsUser", "fsGroup"].map((field) => ({
  patchType: "ApplyConfiguration",
  applyConfiguration: {
    expression: `Object{ spec: Object.spec{ securityContext: Object.spec.securityContext{ ${field}: object.spec.?securityContext.${field}.orValue(${ASSIGNED_ID}) } } }`,
  },
}));

const pair = (version: string, kind: string, spec: object, binding = {}, metadata = { name: "imitated-platform" }) =>
  [
    { kind, spec: { matchConstraints, ...spec } },
    { kind: `${kind}Binding`, spec: { policyName: metadata.name, ...binding } },
  ].map((object) => ({ apiVersion: `admissionregistration.k8s.io/${version}`, metadata, ...object }));

export const PLATFORM_POLICIES = [
  ...pair("v1beta1", "MutatingAdmissionPolicy", { reinvocationPolicy: "Never", mutations: ASSIGNMENTS }),
  ...pair(
    "v1",
    "ValidatingAdmissionPolicy",
    { validations: Object.entries(VALIDATIONS).map(([message, expression]) => ({ message, expression })) },
    { validationActions: ["Deny"] },
  ),
];

/** Adds a container that never ends to each pod of a namespace's backups, as a service mesh of the classic kind does. */
export function sidecarInjector(namespace: string) {
  const sidecar = `Object.spec.containers{ name: "mesh-proxy", image: "${IMAGE_TAGS.pause}", imagePullPolicy: "Never",
    command: ["sh", "-c", "trap exit TERM; sleep 3600 & wait"],
    securityContext: Object.spec.containers.securityContext{ allowPrivilegeEscalation: false,
      capabilities: Object.spec.containers.securityContext.capabilities{ drop: ["ALL"] } } }`;
  const spec = {
    matchConstraints: {
      ...matchConstraints,
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
      objectSelector: { matchLabels: { [APP_LABEL]: "face-backup" } },
    },
    reinvocationPolicy: "Never",
    mutations: [
      {
        patchType: "JSONPatch",
        jsonPatch: { expression: `[JSONPatch{ op: "add", path: "/spec/containers/-", value: ${sidecar} }]` },
      },
    ],
  };
  return pair("v1beta1", "MutatingAdmissionPolicy", spec, {}, { name: `sidecar-${namespace}` });
}
