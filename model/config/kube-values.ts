/** The API server's checks of an embedded value beyond its OpenAPI schema, and checks for typos that it accepts. */
import { BlockList, isIP } from "node:net";
import type * as k8s from "@kubernetes/client-node";
import * as z from "zod";
import { dnsLabel, objectName, quantity } from "../values/fields.ts";
import { parseQuantity } from "../values/quantity.ts";

const NAME = "[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?";
const LABEL_VALUE = RegExp(`^(${NAME})?$`);
const KEY = RegExp(`^(?:([^/]+)/)?${NAME}$`);
const PORT_NAME = /^(?=.{1,15}$)(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*$/;
const KEY_FIX =
  "Write a name of at most 63 letters, digits, dashes, underscores and dots, with or without example.com/.";
const ANNOTATION_BYTES = 256 * 1024;

function isKey(text: string): boolean {
  const match = KEY.exec(text);
  return match !== null && (!match[1] || objectName.safeParse(match[1]).success);
}

const text = (holds: (value: string) => boolean, fix: string) => (): z.ZodType<string> => z.string().refine(holds, fix);
const key = text(isKey, KEY_FIX);
const labelValue = text(
  (value) => LABEL_VALUE.test(value),
  "Use at most 63 letters, digits, dashes, underscores and dots, with a letter or a digit at each end.",
);
const labels = (): z.ZodType => z.record(key(), labelValue());
const between =
  (least: number, most = 2 ** 31 - 1) =>
  (): z.ZodType =>
    z.int().min(least).max(most);
const isPort = (port: number | string): boolean =>
  typeof port === "number" ? Number.isInteger(port) && port >= 1 && port <= 65535 : PORT_NAME.test(port);
const port = (): z.ZodType =>
  z.union([z.number(), z.string()]).refine(isPort, "Write a number from 1 to 65535, without quotes, or a port's name.");
const isCidr = (value: string): boolean => z.union([z.cidrv4(), z.cidrv6()]).safeParse(value).success;
const cidr = text(isCidr, "Write a range such as 10.0.0.0/8.");
const dataKey = text((value) => /^(?!\.$|\.\.)[-.\w]{1,253}$/.test(value), "Use letters, digits, dashes and dots.");
const innerPath = text((value) => !/^\/|(^|\/)\.\.(\/|$)/.test(value), "Write a relative path, with no .. in it.");

/** Makes a quantity schema that refuses amounts which Kubernetes accepts but which must be typos. */
const amount = (isMeant: (thousandths: number) => boolean, fix: string) => (): z.ZodType<string> =>
  quantity
    .refine((value) => !(parseQuantity(value) > 0) || isMeant(parseQuantity(value)), fix)
    .meta({ "x-kubernetes-int-or-string": true });
const cpu = amount(
  (quantity) => quantity <= parseQuantity("10k"),
  "That is too many cores. Write 500m for half of one.",
);
const bytes = amount(
  (quantity) => quantity >= parseQuantity("1Mi"),
  "That is under one mebibyte: a bare number is bytes, and m is thousandths of one. Write 512Mi or 10Gi.",
);

const isExtended = (name: string): boolean => name.includes("/") && !name.includes("kubernetes.io/") && isKey(name);
const RESOURCE_FIX = "Use cpu, memory, ephemeral-storage, hugepages-<size>, or a name such as nvidia.com/gpu.";

function amounts(): z.ZodType {
  const known = { cpu: cpu().optional(), memory: bytes().optional(), "ephemeral-storage": bytes().optional() };
  return z
    .object(known)
    .catchall(quantity)
    .check(({ value, issues }) => {
      for (const [name, quantity] of Object.entries(value)) {
        const isKnown = name in known || /^hugepages-\d+[KMG]i$/.test(name) || isExtended(name);
        const isWhole = !isExtended(name) || parseQuantity(quantity) % 1000 === 0;
        const message = isKnown ? "Ask for a whole number." : RESOURCE_FIX;
        if (!isKnown || !isWhole) issues.push({ code: "custom", input: quantity, path: [name], message });
      }
    });
}

const FIELD_PATH =
  /^(metadata\.(name|namespace|uid|(labels|annotations)\['(?<key>.*)'\])|spec\.(nodeName|serviceAccountName)|status\.(host|pod)IPs?)$/;

const each = (type: string, fields: string, schema: () => z.ZodType): Record<string, () => z.ZodType> =>
  Object.fromEntries(fields.split(" ").map((field) => [`${type}.${field}`, schema]));

/** The schemas of this project's own types, and of fields that are stricter than the OpenAPI says. */
export const VALUE_TYPES: Record<string, (() => z.ZodType) | undefined> = {
  Labels: labels,
  Annotations: () =>
    z
      .record(text((key) => isKey(key.toLowerCase()), KEY_FIX)(), z.string())
      .refine(
        (all) => Buffer.byteLength(Object.entries(all).flat().join("")) <= ANNOTATION_BYTES,
        "Keep them under 256 KiB.",
      ),
  Cpu: cpu,
  Bytes: bytes,
  Amounts: amounts,
  DataKey: dataKey,
  EnvField: () =>
    z.object({
      apiVersion: z.enum(["v1"]).optional(),
      fieldPath: text(
        (value) => FIELD_PATH.test(value) && isKey(FIELD_PATH.exec(value)?.groups?.key ?? "none"),
        "Name a field that a pod may read, such as metadata.name or status.podIP.",
      )(),
    }),
  "ResourceFieldSelector.resource": text(
    (value) => /^(limits|requests)\.(cpu|memory|ephemeral-storage|hugepages-.+)$/.test(value),
    "Name an amount such as limits.memory.",
  ),
  ...each("ResourceRequirements", "requests limits", amounts),
  "LabelSelector.matchLabels": labels,
  "ObjectMeta.labels": labels,
  "PodSpec.nodeSelector": labels,
  "LabelSelectorRequirement.key": key,
  "LabelSelectorRequirement.operator": () => z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
  "LabelSelectorRequirement.values": () => z.array(labelValue()),
  "NodeSelectorRequirement.key": key,
  "NodeSelectorRequirement.values": () => z.array(labelValue()),
  "Toleration.key": text((value) => value === "" || isKey(value), KEY_FIX),
  "Toleration.value": labelValue,
  "PodAffinityTerm.topologyKey": key,
  "PodAffinityTerm.namespaces": () => z.array(dnsLabel),
  "PreferredSchedulingTerm.weight": between(1, 100),
  "WeightedPodAffinityTerm.weight": between(1, 100),
  "TopologySpreadConstraint.topologyKey": key,
  ...each("TopologySpreadConstraint", "maxSkew minDomains", between(1)),
  "IPBlock.cidr": cidr,
  "IPBlock.except": () => z.array(cidr()),
  "NetworkPolicyPort.port": port,
  "HTTPGetAction.port": port,
  "TCPSocketAction.port": port,
  "GRPCAction.port": between(1, 65535),
  ...each("Probe", "initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold", between(0)),
  "SleepAction.seconds": between(0),
  ...each("PodSecurityContext", "runAsUser runAsGroup fsGroup", between(0)),
  ...each("SecurityContext", "runAsUser runAsGroup", between(0)),
  "Container.name": () => dnsLabel,
  "Volume.name": () => dnsLabel,
  "VolumeMount.subPath": innerPath,
  "KeyToPath.key": dataKey,
  "KeyToPath.path": () => innerPath().refine((value) => !/^(\.\.|$)/.test(value), "Write a file's name."),
  "SeccompProfile.localhostProfile": innerPath,
  "PodSecurityContext.supplementalGroups": () => z.array(between(0)()),
  "Probe.terminationGracePeriodSeconds": between(1),
  "ConfigMapVolumeSource.defaultMode": between(0, 0o777),
  "SecretVolumeSource.defaultMode": between(0, 0o777),
  "EmptyDirVolumeSource.sizeLimit": bytes,
};

type Fault = [isWrong: unknown, fix: string, ...path: (string | number)[]];

const countOf = (value: object, ...keys: string[]): number => keys.filter((key) => key in value).length;

/** A probe or a hook needs exactly one action. `{}` passes, since Frontier uses it to remove the default. */
const oneHandler = (handler: object): Fault[] => [
  [
    Object.keys(handler).length > 0 && countOf(handler, "exec", "httpGet", "tcpSocket", "grpc", "sleep") !== 1,
    "Give exactly one action, such as httpGet.",
  ],
];

const valuesFit = ({ operator, values = [] }: k8s.V1NodeSelectorRequirement): Fault[] => [
  [operator.endsWith("In") && values.length === 0, `Give ${operator} at least one.`, "values"],
  [operator.includes("Exist") && values.length > 0, `Remove them: ${operator} takes none.`, "values"],
  [/^[GL]t$/.test(operator) && !/^\d+$/.test(values.join()), `Give ${operator} one whole number.`, "values"],
];

function isInside(inner: string, outer: string): boolean {
  const [address = "", bits] = inner.split("/");
  const [network = "", outerBits] = outer.split("/");
  const range = new BlockList();
  const family = isIP(network) === 4 ? "ipv4" : "ipv6";
  range.addSubnet(network, Number(outerBits), family);
  return isIP(address) === isIP(network) && Number(bits) > Number(outerBits) && range.check(address, family);
}

/** The checks that span several fields, for each Kubernetes type. */
export const VALUE_RULES: Record<string, ((value: never) => Fault[]) | undefined> = {
  Toleration: ({ key: taint, operator, value, effect, tolerationSeconds }: k8s.V1Toleration) => [
    [!taint && operator !== "Exists", "Give it a key, or the operator Exists."],
    [operator === "Exists" && value, "Remove it: Exists takes none.", "value"],
    [tolerationSeconds !== undefined && effect !== "NoExecute", "It needs the effect NoExecute.", "tolerationSeconds"],
  ],
  LabelSelectorRequirement: valuesFit,
  NodeSelectorRequirement: valuesFit,
  NodeSelectorTerm: ({ matchFields = [] }: k8s.V1NodeSelectorTerm) =>
    matchFields.map(({ key: field, operator, values = [] }, index) => [
      field !== "metadata.name" || !operator.endsWith("In") || !objectName.safeParse(values.join()).success,
      "Match metadata.name with In or NotIn, and one node's name.",
      ...["matchFields", index],
    ]),
  ResourceFieldSelector: ({ resource, divisor = "1" }: k8s.V1ResourceFieldSelector) => [
    [
      !(resource.endsWith(".cpu") ? /^(0|1m?)$/ : /^(0|1(k|[KMGTPE]i|[MGTPE])?)$/).test(divisor),
      "Use 1 or 1m for cpu, and else 1 with a unit, such as 1Mi.",
      "divisor",
    ],
  ],
  NodeSelector: (selector: k8s.V1NodeSelector) => [
    [selector.nodeSelectorTerms.length === 0, "Give it at least one term."],
  ],
  TopologySpreadConstraint: ({ minDomains, whenUnsatisfiable }: k8s.V1TopologySpreadConstraint) => [
    [minDomains && whenUnsatisfiable !== "DoNotSchedule", "It needs DoNotSchedule.", "minDomains"],
  ],
  NetworkPolicyPeer: (peer: k8s.V1NetworkPolicyPeer) => [
    [Object.keys(peer).length === 0, "Give it podSelector, namespaceSelector or ipBlock."],
    [peer.ipBlock && Object.keys(peer).length > 1, "Make it an entry of its own.", "ipBlock"],
  ],
  IPBlock: ({ cidr: outer, except = [] }: k8s.V1IPBlock) =>
    except.map((inner, index) => [!isInside(inner, outer), "Write a smaller range within cidr.", "except", index]),
  NetworkPolicyPort: ({ port: first, endPort }: k8s.V1NetworkPolicyPort) => [
    [
      endPort !== undefined && !(typeof first === "number" && endPort >= first && isPort(endPort)),
      "Give port a number, and this one that is no lower.",
      "endPort",
    ],
  ],
  NetworkPolicySpec: ({ policyTypes = [] }: k8s.V1NetworkPolicySpec) => [
    [policyTypes.length > 2, "List each once.", "policyTypes"],
  ],
  Probe: oneHandler,
  LifecycleHandler: oneHandler,
  ExecAction: ({ command = [] }: k8s.V1ExecAction) => [[command.length === 0, "Give it a command."]],
  SecurityContext: (context: k8s.V1SecurityContext) => [
    [
      context.privileged && context.allowPrivilegeEscalation === false,
      "It needs allowPrivilegeEscalation.",
      "privileged",
    ],
  ],
  SeccompProfile: ({ type, localhostProfile }: k8s.V1SeccompProfile) => [
    [
      (type === "Localhost") !== (localhostProfile !== undefined),
      "Give localhostProfile with Localhost, and only then.",
    ],
  ],
  Container: ({ image }: k8s.V1Container) => [[!image, "Give it an image, or correct its name."]],
  Volume: (volume: k8s.V1Volume) => [
    [Object.keys(volume).length !== 2, "Give it exactly one source, such as configMap."],
  ],
  ConfigMapVolumeSource: ({ name }: k8s.V1ConfigMapVolumeSource) => [[!name, "Give it a name."]],
  SecretVolumeSource: ({ secretName }: k8s.V1SecretVolumeSource) => [[!secretName, "Give it a secretName."]],
  VolumeMount: ({ mountPath }: k8s.V1VolumeMount) => [[!mountPath, "Give it a value.", "mountPath"]],
};
