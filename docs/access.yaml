# The least access that previews and deploys need. An administrator creates the namespace and applies this once for
# each namespace of a stack, with face-prod replaced by that namespace and the two groups by those of your login.
# You may leave out the lines for a system that the namespace does not hold.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: face-prod-preview }
rules:
  - { apiGroups: [""], resources: [namespaces], resourceNames: [kube-system, face-prod], verbs: [get] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch] }
  # For facectl doctor, which says what it could not check without them.
  - { apiGroups: [""], resources: [nodes], verbs: [list] }
  - apiGroups: [storage.k8s.io, networking.k8s.io, gateway.networking.k8s.io, scheduling.k8s.io, node.k8s.io]
    resources: [storageclasses, ingressclasses, gatewayclasses, priorityclasses, runtimeclasses]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: face-prod-deploy }
rules:
  - { apiGroups: [""], resources: [namespaces], resourceNames: [face-prod], verbs: [patch] }
  - { apiGroups: [""], resources: [namespaces], verbs: [list, watch] }
  # Only for the stack that owns the CRDs.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - controlplanes.runink.org
      - faceinstances.runink.org
      - clientinstances.core.runink.org
      - frontierclusters.frontier.singchia.io
    verbs: [create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: face-preview, namespace: face-prod }
rules:
  # The program reads the Secrets to judge their values, and to see who made them.
  - { apiGroups: [""], resources: [secrets, configmaps, persistentvolumeclaims], verbs: [get] }
  # To see which data an update would leave behind, and for facectl status and the gates of a promotion.
  - { apiGroups: [""], resources: [pods], verbs: [list] }
  - { apiGroups: [apps], resources: [deployments, replicasets], verbs: [list] }
  - { apiGroups: [runink.org], resources: [controlplanes, faceinstances], verbs: [list] }
  - { apiGroups: [frontier.singchia.io], resources: [frontierclusters], verbs: [list] }
  # To see whether the data is safe, and what the operator would refuse.
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list] }
  - { apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list] }
  # For facectl status and doctor, which hold every object against the stack.
  - { apiGroups: [""], resources: [services, serviceaccounts, events, resourcequotas], verbs: [list] }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [list] }
  - { apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [list] }
  - { apiGroups: [policy, autoscaling], resources: [poddisruptionbudgets, horizontalpodautoscalers], verbs: [list] }
  - { apiGroups: [core.runink.org], resources: [clientinstances], verbs: [list] }
  - { apiGroups: [batch], resources: [cronjobs], verbs: [list] }
  - { apiGroups: [monitoring.coreos.com], resources: [podmonitors, prometheusrules, servicemonitors], verbs: [list] }
  - { apiGroups: [gateway.networking.k8s.io], resources: [gateways, httproutes], verbs: [list] }
  - { apiGroups: [cert-manager.io, external-secrets.io], resources: [certificates, externalsecrets], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: face-deploy, namespace: face-prod }
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps, services, serviceaccounts, persistentvolumeclaims]
    verbs: &manage [get, list, watch, create, patch, delete]
  - { apiGroups: [apps], resources: [deployments], verbs: *manage }
  - { apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: *manage }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: *manage }
  - { apiGroups: [runink.org], resources: [controlplanes, faceinstances], verbs: *manage }
  - { apiGroups: [core.runink.org], resources: [clientinstances], verbs: *manage }
  - { apiGroups: [monitoring.coreos.com], resources: [podmonitors, prometheusrules], verbs: *manage }
  - { apiGroups: [gateway.networking.k8s.io], resources: [gateways, httproutes], verbs: *manage }
  - { apiGroups: [cert-manager.io], resources: [certificates], verbs: *manage }
  - { apiGroups: [external-secrets.io], resources: [externalsecrets], verbs: *manage }
  # To wait for a rollout, to show why it failed, and to verify it.
  - { apiGroups: [""], resources: [pods, events, endpoints], verbs: [list, watch] }
  - { apiGroups: [apps], resources: [replicasets], verbs: [list, watch] }
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  - { apiGroups: [""], resources: [pods/portforward], verbs: [get, create] }
  # For backups.
  - { apiGroups: [batch], resources: [cronjobs, jobs], verbs: *manage }
  # For facectl doctor and restart.
  - { apiGroups: [""], resources: [pods], verbs: [get] }
  - { apiGroups: [""], resources: [resourcequotas], verbs: [list] }
  - { apiGroups: [""], resources: [pods/eviction], verbs: [create] }
  # Kubernetes lets nobody grant the operator what they do not have themselves.
  - { apiGroups: [""], resources: [events], verbs: [create] }
  - { apiGroups: [""], resources: [pods], verbs: [create, patch, delete] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *manage }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: *manage }
  - apiGroups: [runink.org]
    resources: [controlplanes/status, controlplanes/finalizers, faceinstances/status, faceinstances/finalizers]
    verbs: [update]
  # For the tenant runtime.
  - { apiGroups: [""], resources: [configmaps/finalizers], verbs: [update] }
  # For Frontier.
  - { apiGroups: [frontier.singchia.io], resources: [frontierclusters], verbs: *manage }
  - apiGroups: [frontier.singchia.io]
    resources: [frontierclusters/status, frontierclusters/finalizers]
    verbs: [update]
  - { apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: *manage }
  - { apiGroups: [monitoring.coreos.com], resources: [servicemonitors], verbs: *manage }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: face-prod-preview }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: face-prod-preview }
subjects: [{ kind: Group, name: face-prod-previewers }, { kind: Group, name: face-prod-deployers }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: face-prod-deploy }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: face-prod-deploy }
subjects: [{ kind: Group, name: face-prod-deployers }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: face-preview, namespace: face-prod }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: face-preview }
subjects: [{ kind: Group, name: face-prod-previewers }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: face-deploy, namespace: face-prod }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: face-deploy }
subjects: [{ kind: Group, name: face-prod-deployers }]
