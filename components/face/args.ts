// Written by npm run generate from the schemas in model/. Change those, not this.
import type { Input } from "@pulumi/pulumi";

export interface FaceSettings {
  /** The release. */
  images: Input<ImagesArgs>;
  /** The tenant that this installation serves. It switches FACE on. */
  tenant: Input<string>;
  /** FACE's namespace. */
  namespace: Input<string>;
  /** The build of FACE that face:images.backend is; core if unset. */
  build?: Input<"core" | "tide">;
  /** Secrets that someone else puts in the namespace. */
  existingSecrets?: Input<readonly Input<string>[]>;
  /** By name, Secrets that External Secrets fills: secretStoreRef, data, dataFrom and refreshInterval. */
  externalSecrets?: Input<Record<string, Input<ExternalSecretArgs>>>;
  /** The base URL of the model server. FACE does not boot without one. */
  inferenceUrl?: Input<string>;
  /** The login of the break-glass admin. The default is `"admin@face.invalid"`. */
  adminEmail?: Input<string>;
  /** Stops the control plane and every runner. facectl suspend sets it. */
  suspended?: Input<boolean>;
  /** The same, and it pauses the backups. facectl restore sets and removes it. */
  restoring?: Input<boolean>;
  /** Any field of a ControlPlane's spec. */
  controlPlane?: Input<ControlPlaneArgs>;
  /** By name, any field of a FaceInstance's spec. */
  runners?: Input<Record<string, Input<RunnerArgs>>>;
  /** Deploys face-runner, which no operator watches, from the fields of a FaceInstance's spec. */
  staticRunner?: Input<StaticRunnerArgs>;
  /** The frontend. */
  sleeve?: Input<SleeveArgs>;
  /** Where FACE keeps its data. No two installations may share a bucket. */
  objectStore?: Input<ObjectStoreArgs>;
  /** Deploys an Ingress or a route in front of the sleeve. */
  edge?: Input<EdgeArgs>;
  /** Turns single sign-on on. */
  sso?: Input<SsoArgs>;
  /** The operator that builds the control plane and the runners. */
  operator?: Input<OperatorArgs>;
  /** The key that seals all data. */
  envelopeKey?: Input<EnvelopeKeyArgs>;
  /** Denies all traffic but FACE's own flows. */
  networkPolicies?: Input<NetworkPoliciesArgs>;
  /** Deploys a PodMonitor and a PrometheusRule. */
  monitoring?: Input<MonitoringArgs>;
  /** Backs the installation up to a second store. */
  backup?: Input<BackupArgs>;
  /** Tells Slack, Teams or a webhook what has happened. */
  notify?: Input<NotifyArgs>;
  /** Your own containers, which must pass after each deploy by facectl. */
  checks?: Input<readonly Input<ChecksArgs>[]>;
  /** The copy that facectl rehearse makes. */
  rehearsal?: Input<RehearsalArgs>;
  /** Deploys a ClientInstance, from the fields of its spec. */
  clientInstance?: Input<ClientInstanceArgs>;
}

export interface FaceSecretSettings {
  /** The mesh CA, as PEM. */
  meshCaCert?: Input<string>;
  /** The mesh CA's key, as PEM. */
  meshCaKey?: Input<string>;
  /** Used instead of a generated session secret. */
  sessionSecret?: Input<string>;
  /** Used instead of a generated admin password. */
  adminPassword?: Input<string>;
  /** The id in objectstore-creds. */
  objectStoreAccessKey?: Input<string>;
  /** The key in objectstore-creds. */
  objectStoreSecretKey?: Input<string>;
  /** The id in objectd-key-face-app. */
  objectStoreAppAccessKey?: Input<string>;
  /** The key in objectd-key-face-app. */
  objectStoreAppSecretKey?: Input<string>;
  /** The id in objectd-key-face-litestream. */
  objectStoreLitestreamAccessKey?: Input<string>;
  /** The key in objectd-key-face-litestream. */
  objectStoreLitestreamSecretKey?: Input<string>;
  /** The id in objectd-key-face-vacuum. */
  objectStoreVacuumAccessKey?: Input<string>;
  /** The key in objectd-key-face-vacuum. */
  objectStoreVacuumSecretKey?: Input<string>;
  /** The id in face-backup. */
  backupAccessKey?: Input<string>;
  /** The key in face-backup. */
  backupSecretKey?: Input<string>;
  /** The id in face-backup-reader. */
  backupReaderAccessKey?: Input<string>;
  /** The key in face-backup-reader. */
  backupReaderSecretKey?: Input<string>;
  /** Earlier envelope keys, which only open data. facectl restore sets it. */
  restoredEnvelopeKeys?: Input<string>;
  /** The SSO client id. */
  oauthClientId?: Input<string>;
  /** Who may use SSO. */
  oauthAllowedEmails?: Input<string>;
  /** The signed licence. */
  license?: Input<string>;
  /** Its public key. */
  licensePublicKey?: Input<string>;
  /** The URL of Slack's incoming webhook. */
  notifySlackUrl?: Input<string>;
  /** The URL of the Teams workflow. */
  notifyTeamsUrl?: Input<string>;
  /** The URL that takes CloudEvents. */
  notifyWebhookUrl?: Input<string>;
  /** The key that signs those, as base64. */
  notifyWebhookKey?: Input<string>;
}

export interface ControlPlaneSpecArgs {
  /** Names its buckets, which only the build tide follows. */
  buckets?: Input<BucketsArgs>;
  /** Becomes FACE_TENANT. If empty, the one tenant that the control plane's runners name. */
  tenant?: Input<string>;
  /** The pod count. More than one is unsafe. The default is `1`. */
  replicas?: Input<number>;
  /** Becomes RAFT_NODE_ID. The default is `1`. */
  raftNodeId?: Input<number>;
  /** The object store as host:port. Empty means none, and no Litestream. The default is `"face-objectd:9000"`. */
  objectStoreEndpoint?: Input<string>;
  /** Makes FACE and Litestream reach the store over HTTPS. */
  objectStoreTls?: Input<boolean>;
  /** The host:port that fetches are forwarded to. */
  managedRunnerEndpoint?: Input<string>;
  /** Makes schedules fetch, instead of running dry. The default is `false`. */
  scheduleExecuteFetch?: Input<boolean>;
  /** The FACE backend image. */
  image: Input<string>;
  /** The build of FACE that the image is; core if unset. */
  build?: Input<"core" | "tide">;
  /** Becomes EMBEDDING_URL. */
  embeddingUrl?: Input<string>;
  /** More variables. One overrides the operator's of that name. */
  env?: Input<readonly Input<EnvArgs>[]>;
  /** Tunes the backend's probes. */
  probes?: Input<ProbesArgs>;
  /** The mTLS sidecar. */
  ambassador?: Input<AmbassadorArgs>;
  /** Overrides the backend's requests and limits, amount by amount. */
  resources?: Input<ResourcesArgs>;
  /** Pins the pod to nodes with these labels. */
  nodeSelector?: Input<Record<string, Input<string>>>;
  /** Added to the pod's tolerations. */
  tolerations?: Input<readonly Input<object>[]>;
  /** The pod's PriorityClass. */
  priorityClassName?: Input<string>;
  /** Annotations on the pod. A change restarts it. */
  podAnnotations?: Input<Record<string, Input<string>>>;
  /** The same for each other container of the pod. */
  helperResources?: Input<ResourcesArgs>;
  /** Keeps /data, /raft and /connections on a volume claim instead of host paths. */
  storage?: Input<StorageArgs>;
  /** Makes /data an emptyDir, so that the replica is the only copy that outlives the pod. */
  ephemeralDatabase?: Input<boolean>;
  /** The replica's bucket; \<namespace>-\<workload>-\<hash> if unset. */
  litestreamBucket?: Input<string>;
  /** Fills a new litestreamBucket from another replica, once. */
  restoreFrom?: Input<RestoreFromArgs>;
  /** Time for the backend's drain and then Litestream's last sync; 90 if unset. */
  terminationGracePeriodSeconds?: Input<number>;
  /** Registry Secrets. */
  imagePullSecrets?: Input<readonly Input<ImagePullSecretArgs>[]>;
  /** Allows a move to other data, by repeating the new values, or a loss, by naming it. */
  acknowledge?: Input<AcknowledgeArgs>;
  /** What holds a new pod back until the old one has stopped; antiAffinity if unset. */
  fence?: Input<"antiAffinity" | "keeper">;
  /** The house rules. A stack writes face:pods here. */
  pods?: Input<PodsArgs>;
  /** Written by the Pulumi program, so that it waits for each rollout. */
  revision?: Input<string>;
}

export interface FaceInstanceSpecArgs {
  /** Becomes FACE_TENANT. It must equal the control plane's. */
  tenant: Input<string>;
  /** The ControlPlane, in the same namespace, whose mesh this runner joins. */
  controlPlaneRef?: Input<ControlPlaneRefArgs>;
  /** Each requests 250m and 512Mi, limited to 1 CPU and 1Gi. The default is `1`. */
  computeUnits?: Input<number>;
  /** A local runner is always one unit. The default is `"managed"`. */
  tier?: Input<"managed" | "local">;
  /** Requests one GPU. The default is `false`. */
  gpu?: Input<boolean>;
  /** Hints for inference. */
  inference?: Input<InferenceArgs>;
  /** Scales the runner to zero. The default is `false`. */
  suspend?: Input<boolean>;
  /** The FACE backend image. */
  image: Input<string>;
  /** The build of FACE that the image is; core if unset. */
  build?: Input<"core" | "tide">;
  /** Becomes EMBEDDING_URL. */
  embeddingUrl?: Input<string>;
  /** More variables. One overrides the operator's of that name. */
  env?: Input<readonly Input<EnvArgs>[]>;
  /** Tunes the backend's probes. */
  probes?: Input<ProbesArgs>;
  /** The mTLS sidecar. */
  ambassador?: Input<AmbassadorArgs>;
  /** Overrides the backend's requests and limits, amount by amount. */
  resources?: Input<ResourcesArgs>;
  /** Pins the pod to nodes with these labels. */
  nodeSelector?: Input<Record<string, Input<string>>>;
  /** Added to the pod's tolerations. */
  tolerations?: Input<readonly Input<object>[]>;
  /** The pod's PriorityClass. */
  priorityClassName?: Input<string>;
  /** Annotations on the pod. A change restarts it. */
  podAnnotations?: Input<Record<string, Input<string>>>;
  /** The same for each other container of the pod. */
  helperResources?: Input<ResourcesArgs>;
  /** Keeps /data, /raft and /connections on a volume claim instead of host paths. */
  storage?: Input<StorageArgs>;
  /** Makes /data an emptyDir, so that the replica is the only copy that outlives the pod. */
  ephemeralDatabase?: Input<boolean>;
  /** The replica's bucket; \<namespace>-\<workload>-\<hash> if unset. */
  litestreamBucket?: Input<string>;
  /** Fills a new litestreamBucket from another replica, once. */
  restoreFrom?: Input<RestoreFromArgs>;
  /** Time for the backend's drain and then Litestream's last sync; 90 if unset. */
  terminationGracePeriodSeconds?: Input<number>;
  /** Registry Secrets. */
  imagePullSecrets?: Input<readonly Input<ImagePullSecretArgs>[]>;
  /** Allows a move to other data, by repeating the new values, or a loss, by naming it. */
  acknowledge?: Input<AcknowledgeArgs>;
  /** What holds a new pod back until the old one has stopped; antiAffinity if unset. */
  fence?: Input<"antiAffinity" | "keeper">;
  /** The house rules. A stack writes face:pods here. */
  pods?: Input<PodsArgs>;
  /** Written by the Pulumi program, so that it waits for each rollout. */
  revision?: Input<string>;
}

export interface ImagesArgs {
  /** The image of the control plane and the runners. */
  backend: Input<string>;
  /** The image of the sleeve. */
  frontend: Input<string>;
}

export interface SecretStoreRefArgs {
  name: Input<string>;
  /** The default is `"SecretStore"`. */
  kind?: Input<"SecretStore" | "ClusterSecretStore">;
}

export interface RemoteRefArgs {
  /** The secret's name in the store. */
  key: Input<string>;
  /** A part of it. */
  property?: Input<string>;
  /** The newest if unset. */
  version?: Input<string>;
}

export interface DataArgs {
  secretKey: Input<string>;
  remoteRef: Input<RemoteRefArgs>;
}

export interface DataFromArgs {
  extract: Input<RemoteRefArgs>;
}

export interface ExternalSecretArgs {
  secretStoreRef: Input<SecretStoreRefArgs>;
  data?: Input<readonly Input<DataArgs>[]>;
  dataFrom?: Input<readonly Input<DataFromArgs>[]>;
  refreshInterval?: Input<string>;
}

export interface SecretKeyRefArgs {
  name: Input<string>;
  key: Input<string>;
  optional?: Input<boolean>;
}

export interface FieldRefArgs {
  apiVersion?: Input<string>;
  fieldPath: Input<string>;
}

export interface ResourceFieldRefArgs {
  containerName?: Input<string>;
  resource: Input<string>;
  divisor?: Input<string | number>;
}

export interface ValueFromArgs {
  secretKeyRef?: Input<SecretKeyRefArgs>;
  configMapKeyRef?: Input<SecretKeyRefArgs>;
  fieldRef?: Input<FieldRefArgs>;
  resourceFieldRef?: Input<ResourceFieldRefArgs>;
}

export interface EnvArgs {
  name: Input<string>;
  value?: Input<string>;
  valueFrom?: Input<ValueFromArgs>;
}

export interface ProbesArgs {
  /** The startup probe's path, and the fallback for the other two. The default is `"/auth/config"`. */
  path?: Input<string>;
  /** The readiness probe's path; /readyz is a good one. */
  readinessPath?: Input<string>;
  /** The liveness probe's path; /livez is a good one. */
  livenessPath?: Input<string>;
  /** How long a boot may take. The default is `900`. */
  startupSeconds?: Input<number>;
  /** Tens of seconds of failure before traffic stops. The default is `3`. */
  readinessFailureThreshold?: Input<number>;
  /** Failures before a restart. The default is `6`. */
  livenessFailureThreshold?: Input<number>;
  /** The time limit of one probe. The default is `5`. */
  timeoutSeconds?: Input<number>;
  /** Leaves out all three probes. The default is `false`. */
  disabled?: Input<boolean>;
}

export interface AmbassadorArgs {
  /** Adds the sidecar, and takes the plain port off the Service. The default is `false`. */
  enabled?: Input<boolean>;
  /** Always terminate here; the sleeve's sidecar originates. */
  mode?: Input<"terminate">;
  /** The mTLS port; 8443 if unset. */
  listenPort?: Input<number>;
  /** Another image for the sidecar, which gets the same variables. */
  image?: Input<string>;
}

export interface ResourcesArgs {
  requests?: Input<Record<string, Input<string | number>>>;
  limits?: Input<Record<string, Input<string | number>>>;
}

export interface StorageArgs {
  /** The claim's size. It can grow, but not shrink. The default is `"5Gi"`. */
  size?: Input<string | number>;
  /** The claim's class; the cluster's default if unset. */
  storageClassName?: Input<string>;
}

export interface RestoreFromArgs {
  /** The bucket of the replica to read. */
  bucket: Input<string>;
  /** The point in time; the newest if unset. */
  timestamp?: Input<string>;
}

export interface ImagePullSecretArgs {
  name: Input<string>;
}

export interface AcknowledgeArgs {
  /** FACE_TENANT. */
  tenant?: Input<string>;
  /** The store, as host:port. */
  objectStoreEndpoint?: Input<string>;
  /** The bucket of records, OBJECTSTORE_BUCKET. */
  objectStoreBucket?: Input<string>;
  /** The bucket of the database's replica. */
  litestreamBucket?: Input<string>;
  /** Where /data, /raft and /connections are. */
  storage?: Input<"hostPath" | "claim">;
  /** FACE's build; core if unset. */
  build?: Input<"core" | "tide">;
  /** The bucket of accounts and sessions; face if unset. */
  appfsBucket?: Input<string>;
  /** The bucket of documents, for the build tide. */
  documentsBucket?: Input<string>;
  /** Fingerprints of envelope keys whose data you give up. */
  lostKeys?: Input<readonly Input<string>[]>;
  /** Gives up rows that cannot be found. The status names the value to use. */
  lostRows?: Input<string>;
  /** Gives up the volume of a deleted claim, by the name in the status. */
  lostVolume?: Input<string>;
}

export interface ControlPlaneArgs {
  /** Becomes FACE_TENANT. If empty, the one tenant that the control plane's runners name. */
  tenant?: Input<string>;
  /** The pod count. More than one is unsafe. The default is `1`. */
  replicas?: Input<number>;
  /** Becomes RAFT_NODE_ID. The default is `1`. */
  raftNodeId?: Input<number>;
  /** The same as face:objectStore.endpoint. */
  objectStoreEndpoint?: Input<string>;
  /** Makes FACE and Litestream reach the store over HTTPS. */
  objectStoreTls?: Input<boolean>;
  /** The host:port that fetches are forwarded to. */
  managedRunnerEndpoint?: Input<string>;
  /** Makes schedules fetch, instead of running dry. The default is `false`. */
  scheduleExecuteFetch?: Input<boolean>;
  /** Overrides face:images.backend. */
  image?: Input<string>;
  /** Becomes EMBEDDING_URL. */
  embeddingUrl?: Input<string>;
  /** More variables. One overrides the operator's of that name. */
  env?: Input<readonly Input<EnvArgs>[]>;
  /** Tunes the backend's probes. */
  probes?: Input<ProbesArgs>;
  /** The mTLS sidecar. */
  ambassador?: Input<AmbassadorArgs>;
  /** Overrides the backend's requests and limits, amount by amount. */
  resources?: Input<ResourcesArgs>;
  /** Pins the pod to nodes with these labels. */
  nodeSelector?: Input<Record<string, Input<string>>>;
  /** Added to the pod's tolerations. */
  tolerations?: Input<readonly Input<object>[]>;
  /** The pod's PriorityClass. */
  priorityClassName?: Input<string>;
  /** Annotations on the pod. A change restarts it. */
  podAnnotations?: Input<Record<string, Input<string>>>;
  /** The same for each other container of the pod. */
  helperResources?: Input<ResourcesArgs>;
  /** Keeps /data, /raft and /connections on a volume claim instead of host paths. */
  storage?: Input<StorageArgs>;
  /** Makes /data an emptyDir, so that the replica is the only copy that outlives the pod. */
  ephemeralDatabase?: Input<boolean>;
  /** The replica's bucket; \<namespace>-\<workload>-\<hash> if unset. */
  litestreamBucket?: Input<string>;
  /** Fills a new litestreamBucket from another replica, once. */
  restoreFrom?: Input<RestoreFromArgs>;
  /** Time for the backend's drain and then Litestream's last sync; 90 if unset. */
  terminationGracePeriodSeconds?: Input<number>;
  /** Registry Secrets. */
  imagePullSecrets?: Input<readonly Input<ImagePullSecretArgs>[]>;
  /** Allows a move to other data, by repeating the new values, or a loss, by naming it. */
  acknowledge?: Input<AcknowledgeArgs>;
  /** What holds a new pod back until the old one has stopped; antiAffinity if unset. */
  fence?: Input<"antiAffinity" | "keeper">;
  /** Also names its Deployment, Service and admin Secret. The default is `"face-control-plane"`. */
  name?: Input<string>;
}

export interface ControlPlaneRefArgs {
  /** Its name. The default is `"face-control-plane"`. */
  name?: Input<string>;
}

export interface InferenceArgs {
  /** Becomes INFERENCE_MODEL. */
  model?: Input<string>;
  /** Deprecated: it has no effect. @deprecated */
  gpuLayers?: Input<number>;
  /** Deprecated: it has no effect. @deprecated */
  contextSize?: Input<number>;
  /** Deprecated: it has no effect. @deprecated */
  parallel?: Input<number>;
  /** Deprecated: it has no effect. @deprecated */
  threads?: Input<number>;
  /** Deprecated: it has no effect. @deprecated */
  batch?: Input<number>;
}

export interface RunnerArgs {
  /** face:tenant if unset. */
  tenant?: Input<string>;
  /** This stack's if unset. */
  controlPlaneRef?: Input<ControlPlaneRefArgs>;
  /** Each requests 250m and 512Mi, limited to 1 CPU and 1Gi. The default is `1`. */
  computeUnits?: Input<number>;
  /** A local runner is always one unit. The default is `"managed"`. */
  tier?: Input<"managed" | "local">;
  /** Requests one GPU. The default is `false`. */
  gpu?: Input<boolean>;
  /** Hints for inference. */
  inference?: Input<InferenceArgs>;
  /** Scales the runner to zero. The default is `false`. */
  suspend?: Input<boolean>;
  /** The control plane's image if unset. */
  image?: Input<string>;
  /** Becomes EMBEDDING_URL. */
  embeddingUrl?: Input<string>;
  /** More variables. One overrides the operator's of that name. */
  env?: Input<readonly Input<EnvArgs>[]>;
  /** Tunes the backend's probes. */
  probes?: Input<ProbesArgs>;
  /** The mTLS sidecar. */
  ambassador?: Input<AmbassadorArgs>;
  /** Overrides the backend's requests and limits, amount by amount. */
  resources?: Input<ResourcesArgs>;
  /** Pins the pod to nodes with these labels. */
  nodeSelector?: Input<Record<string, Input<string>>>;
  /** Added to the pod's tolerations. */
  tolerations?: Input<readonly Input<object>[]>;
  /** The pod's PriorityClass. */
  priorityClassName?: Input<string>;
  /** Annotations on the pod. A change restarts it. */
  podAnnotations?: Input<Record<string, Input<string>>>;
  /** The same for each other container of the pod. */
  helperResources?: Input<ResourcesArgs>;
  /** Keeps /data, /raft and /connections on a volume claim instead of host paths. */
  storage?: Input<StorageArgs>;
  /** Makes /data an emptyDir, so that the replica is the only copy that outlives the pod. */
  ephemeralDatabase?: Input<boolean>;
  /** The replica's bucket; \<namespace>-\<workload>-\<hash> if unset. */
  litestreamBucket?: Input<string>;
  /** Fills a new litestreamBucket from another replica, once. */
  restoreFrom?: Input<RestoreFromArgs>;
  /** Time for the backend's drain and then Litestream's last sync; 90 if unset. */
  terminationGracePeriodSeconds?: Input<number>;
  /** Registry Secrets. */
  imagePullSecrets?: Input<readonly Input<ImagePullSecretArgs>[]>;
  /** Allows a move to other data, by repeating the new values, or a loss, by naming it. */
  acknowledge?: Input<AcknowledgeArgs>;
  /** What holds a new pod back until the old one has stopped; antiAffinity if unset. */
  fence?: Input<"antiAffinity" | "keeper">;
}

export interface StaticRunnerAcknowledgeArgs {
  /** Gives up rows that cannot be found. The status names the value to use. */
  lostRows?: Input<string>;
}

export interface StaticRunnerArgs {
  /** face:tenant if unset. */
  tenant?: Input<string>;
  /** Each requests 250m and 512Mi, limited to 1 CPU and 1Gi. The default is `1`. */
  computeUnits?: Input<number>;
  /** A local runner is always one unit. The default is `"managed"`. */
  tier?: Input<"managed" | "local">;
  /** Requests one GPU. The default is `false`. */
  gpu?: Input<boolean>;
  /** Hints for inference. */
  inference?: Input<InferenceArgs>;
  /** Scales the runner to zero. The default is `false`. */
  suspend?: Input<boolean>;
  /** The control plane's image if unset. */
  image?: Input<string>;
  /** Becomes EMBEDDING_URL. */
  embeddingUrl?: Input<string>;
  /** More variables. One overrides the operator's of that name. */
  env?: Input<readonly Input<EnvArgs>[]>;
  /** Tunes the backend's probes. */
  probes?: Input<ProbesArgs>;
  /** The mTLS sidecar. */
  ambassador?: Input<AmbassadorArgs>;
  /** Overrides the backend's requests and limits, amount by amount. */
  resources?: Input<ResourcesArgs>;
  /** Pins the pod to nodes with these labels. */
  nodeSelector?: Input<Record<string, Input<string>>>;
  /** Added to the pod's tolerations. */
  tolerations?: Input<readonly Input<object>[]>;
  /** The pod's PriorityClass. */
  priorityClassName?: Input<string>;
  /** Annotations on the pod. A change restarts it. */
  podAnnotations?: Input<Record<string, Input<string>>>;
  /** The same for each other container of the pod. */
  helperResources?: Input<ResourcesArgs>;
  /** Keeps /data, /raft and /connections on a volume claim instead of host paths. */
  storage?: Input<StorageArgs>;
  /** The replica's bucket; \<namespace>-\<workload>-\<hash> if unset. */
  litestreamBucket?: Input<string>;
  /** Fills a new litestreamBucket from another replica, once. */
  restoreFrom?: Input<RestoreFromArgs>;
  /** Time for the backend's drain and then Litestream's last sync; 90 if unset. */
  terminationGracePeriodSeconds?: Input<number>;
  /** Registry Secrets. */
  imagePullSecrets?: Input<readonly Input<ImagePullSecretArgs>[]>;
  /** Allows a loss, by naming it. */
  acknowledge?: Input<StaticRunnerAcknowledgeArgs>;
  /** What holds a new pod back until the old one has stopped; antiAffinity if unset. */
  fence?: Input<"antiAffinity" | "keeper">;
}

export interface SleeveArgs {
  /** The pod count. The default is `1`. */
  replicas?: Input<number>;
  /** Annotations on the pod. A change restarts it. */
  podAnnotations?: Input<Record<string, Input<string>>>;
  /** Overrides the requests and limits, amount by amount. */
  resources?: Input<ResourcesArgs>;
  /** Pins the pod to nodes with these labels. */
  nodeSelector?: Input<Record<string, Input<string>>>;
  /** Added to the pod's tolerations. */
  tolerations?: Input<readonly Input<object>[]>;
  /** The pod's PriorityClass. */
  priorityClassName?: Input<string>;
}

export interface BucketsArgs {
  /** Becomes OBJECTSTORE_BUCKET; core if unset. */
  records?: Input<string>;
  /** Becomes FACE_APPFS_BUCKET; face if unset. */
  appfs?: Input<string>;
  /** Becomes FACE_DOCUMENTS_BUCKET; face-documents if unset. */
  documents?: Input<string>;
}

export interface ObjectStoreArgs {
  /** Your store as host:port. Empty means none. */
  endpoint?: Input<string>;
  /** FACE and Litestream reach the store over HTTPS. */
  tls?: Input<boolean>;
  /** Names its buckets, which only the build tide follows. */
  buckets?: Input<BucketsArgs>;
  /** Deploys a small S3 store. The default in dev, unless you name another. */
  bundled?: Input<boolean>;
  /** The bundled store's SeaweedFS image. The default is `"docker.io/chrislusf/seaweedfs:4.09"`. */
  image?: Input<string>;
  /** The size of the bundled store's claim. The default is `"5Gi"`. */
  size?: Input<string | number>;
  /** The class of the bundled store's claim. */
  storageClassName?: Input<string>;
  /** Overrides the requests and limits, amount by amount. */
  resources?: Input<ResourcesArgs>;
}

export interface CertificateArgs {
  /** The issuer's name. */
  issuer: Input<string>;
  /** Its kind. The default is `"ClusterIssuer"`. */
  kind?: Input<string>;
  /** Its API group. The default is `"cert-manager.io"`. */
  group?: Input<string>;
}

export interface GatewayArgs {
  /** A Gateway that exists. */
  name?: Input<string>;
  /** Its namespace; FACE's if unset. */
  namespace?: Input<string>;
  /** Its HTTPS listener; every one if unset. */
  listener?: Input<string>;
  /** Instead, the class of a Gateway that the stack makes. */
  className?: Input<string>;
  /** How long a call may take; 0s for no limit. The gateway's own if unset. */
  requestTimeout?: Input<string>;
}

export interface EdgeArgs {
  /** The name that browsers use. It may start with *. */
  host: Input<string>;
  /** The Secret with its certificate. */
  tlsSecret?: Input<string>;
  /** Asks cert-manager to fill tlsSecret. */
  certificate?: Input<CertificateArgs>;
  /** The Ingress class; the cluster's default if unset. */
  ingressClassName?: Input<string>;
  /** Makes a Gateway API route instead of an Ingress. */
  gateway?: Input<GatewayArgs>;
  /** Annotations on the Ingress, or on the route and its Gateway. */
  annotations?: Input<Record<string, Input<string>>>;
}

export interface SsoArgs {
  /** The OIDC issuer, as its tokens spell it. */
  issuer: Input<string>;
  /** FACE's client id there. */
  clientId: Input<string>;
  /** Who may sign in. */
  allowedEmails: Input<readonly Input<string>[]>;
  /** The client id if unset. */
  audience?: Input<string>;
  /** Found by discovery if unset. */
  jwksUrl?: Input<string>;
  /** False leaves a password to the break-glass admin alone. The default is `true`. */
  passwords?: Input<boolean>;
}

export interface OperatorArgs {
  /** Gives it the ambassador to hand out. If unset: when a spec in this stack needs it. */
  ambassador?: Input<boolean>;
  /** False if you run the vendor's operator. The default is `true`. */
  install?: Input<boolean>;
  /** An image built from the Dockerfile, instead of a bundle on face:nodeImage. */
  image?: Input<string>;
  /** Overrides the requests and limits, amount by amount. */
  resources?: Input<ResourcesArgs>;
  /** Pins the pod to nodes with these labels. */
  nodeSelector?: Input<Record<string, Input<string>>>;
  /** Added to the pod's tolerations. */
  tolerations?: Input<readonly Input<object>[]>;
  /** The pod's PriorityClass. */
  priorityClassName?: Input<string>;
}

export interface EscrowedArgs {
  /** The generation that was exported. */
  generation: Input<number>;
  /** Its fingerprint. */
  fingerprint: Input<string>;
}

export interface EnvelopeKeyArgs {
  /** Raise it to rotate the key. It can never be lowered. The default is `1`. */
  generation?: Input<number>;
  /** Records that a copy of the keys is kept elsewhere; facectl key export prints it. */
  escrowed?: Input<EscrowedArgs>;
}

export interface NetworkPoliciesArgs {
  /** Who may reach the sleeve, and the control plane directly. If unset: anyone, and only the sleeve. */
  edge?: Input<readonly Input<object>[]>;
  /** Who may scrape the operator; the namespace monitoring if unset. */
  metrics?: Input<readonly Input<object>[]>;
  /** The cluster's DNS; the namespace kube-system if unset. */
  dns?: Input<readonly Input<object>[]>;
  /** The API server's addresses; any, on ports 443 and 6443, if unset. */
  apiServer?: Input<readonly Input<object>[]>;
  /** Egress rules for fetches. If unset: anywhere but the cloud's metadata service. */
  dataSources?: Input<readonly Input<object>[]>;
  /** By name, the specs of more policies. */
  extra?: Input<Record<string, Input<object>>>;
}

export interface MonitoringArgs {
  /** Labels by which your Prometheus selects the two objects. */
  labels?: Input<Record<string, Input<string>>>;
  /** How long before the mesh CA's end to alert. The default is `30`. */
  meshCaWarningDays?: Input<number>;
}

export interface WorkloadIdentityArgs {
  /** The role of the backups under IRSA. Leave it out under EKS Pod Identity. */
  roleArn?: Input<string>;
  /** The role of a rehearsal under IRSA, which may only read. */
  readerRoleArn?: Input<string>;
}

export interface KeepArgs {
  /** The newest ones, of each kind. The default is `3`. */
  last?: Input<number>;
  /** The last of each day, for this many days that have one. The default is `7`. */
  daily?: Input<number>;
  /** The same for weeks. The default is `4`. */
  weekly?: Input<number>;
  /** The same for months. The default is `6`. */
  monthly?: Input<number>;
}

export interface BackupArgs {
  /** The S3 store for the backups, such as https://s3.eu-west-1.amazonaws.com. */
  url: Input<string>;
  /** Its bucket. The first backup makes it, if it is absent and the keys may. */
  bucket: Input<string>;
  /** Its region. The default is `"us-east-1"`. */
  region?: Input<string>;
  /** Logs in as the pods' ServiceAccount on EKS, and not with keys. */
  workloadIdentity?: Input<WorkloadIdentityArgs>;
  /** The folder in that bucket; face:namespace if unset. */
  prefix?: Input<string>;
  /** When to back up, as cron fields in UTC. The default is `"17 2 * * *"`. */
  schedule?: Input<string>;
  /** The age at which the last good backup is late; the schedule's longest gap and two hours if unset. */
  lateAfterHours?: Input<number>;
  /** Which backups are kept. */
  keep?: Input<KeepArgs>;
  /** age recipients. Each backup then carries the envelope keys, encrypted for them. */
  escrowTo?: Input<readonly Input<string>[]>;
  /** Whether a new backend image waits for a backup of the stopped writers. The default is `true`. */
  checkpoints?: Input<boolean>;
  /** Buckets of FACE's store to copy besides its own. */
  moreBuckets?: Input<readonly Input<string>[]>;
  /** The rclone image. The default is `"docker.io/rclone/rclone:1.73.3"`. */
  image?: Input<string>;
  /** More variables for rclone, such as RCLONE_TRANSFERS. */
  env?: Input<readonly Input<EnvArgs>[]>;
  /** Overrides the requests and limits, amount by amount. */
  resources?: Input<ResourcesArgs>;
  /** Pins the pod to nodes with these labels. */
  nodeSelector?: Input<Record<string, Input<string>>>;
  /** Added to the pod's tolerations. */
  tolerations?: Input<readonly Input<object>[]>;
  /** The pod's PriorityClass. */
  priorityClassName?: Input<string>;
}

export interface SlackArgs {
  /** What it is told of; everything if unset. */
  events?: Input<readonly Input<"deploy" | "rollback" | "override" | "restore" | "rehearsal" | "backup">[]>;
}

export interface NotifyArgs {
  /** Posts to an incoming webhook of Slack. */
  slack?: Input<SlackArgs>;
  /** Posts to the webhook of a Teams workflow. */
  teams?: Input<SlackArgs>;
  /** Posts signed CloudEvents. */
  webhook?: Input<SlackArgs>;
}

export interface ChecksArgs {
  /** Its name in reports. */
  name: Input<string>;
  /** Its image. It passes if the container exits with 0. */
  image: Input<string>;
  /** Replaces the image's entrypoint. */
  command?: Input<readonly Input<string>[]>;
  /** Replaces the image's arguments. */
  args?: Input<readonly Input<string>[]>;
  /** Variables besides FACE_URL and FACE_TENANT. */
  env?: Input<readonly Input<EnvArgs>[]>;
  /** How long it may run. The default is `60`. */
  timeoutSeconds?: Input<number>;
  /** Overrides the requests and limits, amount by amount. */
  resources?: Input<ResourcesArgs>;
}

export interface RehearsalArgs {
  /** The class of its claims; the cluster's default if unset. */
  storageClassName?: Input<string>;
}

export interface UserArgs {
  /** The user's address. */
  email: Input<string>;
  /** What the user may do. The default is `"reader"`. */
  role?: Input<"admin" | "writer" | "reader">;
  /** Kept for the platform; FACE does not get it. */
  phone?: Input<string>;
  /** An RFC 3339 time after which the user is no longer seeded. */
  expiresAt?: Input<string>;
}

export interface SubscriptionArgs {
  /** Becomes SUBSCRIPTION_TIER. */
  tier?: Input<"lite" | "dedicated" | "enterprise">;
  /** Becomes SUBSCRIPTION_SEATS. */
  seats?: Input<number>;
  /** Becomes SUBSCRIPTION_STATUS. */
  status?: Input<"active" | "suspended" | "past_due">;
}

export interface ClientInstanceArgs {
  /** FACE uses those whose app is face. The default is `"face"`. */
  app?: Input<string>;
  /** face:tenant if unset. */
  tenant?: Input<string>;
  /** Becomes AUTH_SEED_USERS. */
  users?: Input<readonly Input<UserArgs>[]>;
  /** The tenant's plan. */
  subscription?: Input<SubscriptionArgs>;
  /** Read by the vendor's platform operator only. */
  image?: Input<string>;
  /** Read by the vendor's platform operator only. */
  role?: Input<"controlplane" | "runner">;
  /** Read by the vendor's platform operator only. */
  port?: Input<number>;
  /** Read by the vendor's platform operator only. */
  replicas?: Input<number>;
  /** Read by the vendor's platform operator only. */
  suspend?: Input<boolean>;
  /** Read by the vendor's platform operator only. */
  computeUnits?: Input<number>;
  /** Read by the vendor's platform operator only. */
  tags?: Input<Record<string, Input<string>>>;
  /** Read by the vendor's platform operator only. */
  placement?: Input<object>;
  /** Read by the vendor's platform operator only. */
  env?: Input<readonly Input<object>[]>;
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
