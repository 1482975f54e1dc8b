// Written by npm run generate from the schemas in model/. Change those, not this.
import type { Input } from "@pulumi/pulumi";

export interface BaseSettings {
  /** Sets how strict the rules are, and whether keys are protected. */
  environment: Input<"dev" | "staging" | "prod">;
  /** The Node image, 22.18 or later, that runs this project's own programs. The default is `"docker.io/library/node:24.16.0-bookworm-slim"`. */
  nodeImage?: Input<string>;
  /** For every pod. If unset: Always, but not for a digest. */
  imagePullPolicy?: Input<"Always" | "IfNotPresent" | "Never">;
  /** Registry Secrets, for every pod. */
  imagePullSecrets?: Input<readonly Input<string>[]>;
  /** By registry or repository, who must have signed its images. */
  signatures?: Input<Record<string, Input<SignaturesArgs>>>;
  /** House rules for every pod of every system. A workload's own setting wins. */
  pods?: Input<PodsArgs>;
  /** More labels on each namespace of the stack. */
  namespaceLabels?: Input<Record<string, Input<string>>>;
  /** Findings that are accepted for a time. */
  policyExceptions?: Input<readonly Input<PolicyExceptionArgs>[]>;
  /** Resources, as Kind/name, whose data an update may delete or leave behind. */
  abandon?: Input<readonly Input<string>[]>;
  /** Where its releases come from, and when it takes them. */
  promotion?: Input<PromotionArgs>;
  /** How long an update waits for each workload. If unset, longer than its probes allow for a boot. */
  readyTimeoutSeconds?: Input<number>;
}

export interface ClusterSettings {
  /** The kubeconfig context. The current context is never used. */
  context: Input<string>;
  /** The UID of the kube-system namespace, checked before any change. Prod needs it. */
  id?: Input<string>;
}

export interface SignaturesArgs {
  /** The public key, as PEM text. */
  key?: Input<string>;
  /** Instead of a key, the signer's identity. It may have a *. */
  identity?: Input<string>;
  /** The OIDC issuer that vouches for that identity. */
  issuer?: Input<string>;
}

export interface CaBundleArgs {
  /** A ConfigMap in each namespace of the stack. */
  configMap: Input<string>;
  /** Its key with the PEM certificates; ca.crt if unset. */
  key?: Input<string>;
}

export interface ProxyArgs {
  /** Becomes HTTP_PROXY and HTTPS_PROXY. */
  url: Input<string>;
  /** What to reach directly, besides the cluster's own names. */
  noProxy?: Input<readonly Input<string>[]>;
}

export interface PodsArgs {
  /** Labels on every pod. */
  labels?: Input<Record<string, Input<string>>>;
  /** Annotations on every pod. */
  annotations?: Input<Record<string, Input<string>>>;
  /** Pins every pod to nodes with these labels. */
  nodeSelector?: Input<Record<string, Input<string>>>;
  /** Added to every pod's tolerations. */
  tolerations?: Input<readonly Input<object>[]>;
  /** The PriorityClass of each pod that names none. */
  priorityClassName?: Input<string>;
  /** More authorities for every container to trust. */
  caBundle?: Input<CaBundleArgs>;
  /** The proxy for HTTP and HTTPS. */
  proxy?: Input<ProxyArgs>;
  /** By registry, such as docker.io, where to pull its images from instead. */
  registryMirror?: Input<Record<string, Input<string>>>;
  /** Leaves out user and group ids, for a platform that assigns them. */
  assignedUser?: Input<boolean>;
  /** Annotations on every ServiceAccount. */
  serviceAccountAnnotations?: Input<Record<string, Input<string>>>;
  /** More volumes for every pod. */
  volumes?: Input<readonly Input<object>[]>;
  /** Mounts them in each main container. */
  volumeMounts?: Input<readonly Input<object>[]>;
  /** By workload, what to merge into its pod template. The last resort. */
  patches?: Input<Record<string, Input<object>>>;
}

export interface PolicyExceptionArgs {
  /** The rule's id. */
  rule: Input<string>;
  /** The object that the finding names, as Kind/name. A * stands for any run of characters. */
  resource: Input<string>;
  /** Why the breach is acceptable. */
  reason: Input<string>;
  /** Who answers for it. */
  owner: Input<string>;
  /** The last day on which it applies, in UTC. */
  expires: Input<string>;
}

export interface WindowArgs {
  /** When it opens, as five cron fields. */
  opens: Input<string>;
  /** How long it stays open. */
  minutes: Input<number>;
  /** The zone of those fields, such as Europe/Paris. */
  timeZone: Input<string>;
}

export interface PromotionArgs {
  /** The only stack that releases come from. */
  from?: Input<string>;
  /** How long a release must have run there. The default is `0`. */
  soakMinutes?: Input<number>;
  /** Whether a release must have passed facectl rehearse for this stack. */
  rehearse?: Input<boolean>;
  /** How old the backup of that rehearsal may be. The default is `48`. */
  backupAgeHours?: Input<number>;
  /** Lower waves get a release first, and stacks without one last. */
  wave?: Input<number>;
  /** The times at which it takes a new release. */
  window?: Input<WindowArgs>;
  /** The GitHub environment of its deploys, which stacks may share; the stack's name if unset. */
  ciEnvironment?: Input<string>;
  /** Why it takes no new release for now. */
  frozen?: Input<string>;
}
