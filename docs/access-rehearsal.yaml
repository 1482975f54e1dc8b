# The least access that facectl rehearse needs. An administrator applies this after access.yaml, with face-prod replaced
# by the stack's namespace and the group by that of your login. With --release-from, the same login must also be a
# previewer of that stack.
#
# The namespace of the copy stays between rehearsals, so that nobody needs the right to make namespaces.
apiVersion: v1
kind: Namespace
metadata:
  name: face-prod-rehearsal
  labels: { runink.org/rehearsal-of: face-prod, pod-security.kubernetes.io/enforce: restricted }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: face-rehearse, namespace: face-prod-rehearsal }
rules:
  - { apiGroups: [""], resources: [namespaces, pods/log], verbs: [get] }
  - apiGroups: [""]
    resources: [secrets, configmaps, services, serviceaccounts, persistentvolumeclaims, pods]
    verbs: &manage [get, list, create, patch, delete]
  - { apiGroups: [apps], resources: [deployments], verbs: *manage }
  - { apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: *manage }
  - { apiGroups: [batch], resources: [jobs], verbs: *manage }
  - { apiGroups: [batch], resources: [jobs/finalizers], verbs: [update] }
  - { apiGroups: ["", apps], resources: [events, replicasets], verbs: [list] }
  - { apiGroups: [""], resources: [pods/portforward], verbs: [get, create] }
---
# All that it writes in the stack's own namespace is the result.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: face-rehearse, namespace: face-prod }
rules:
  - { apiGroups: [""], resources: [configmaps], resourceNames: [face-rehearsals], verbs: [create, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: face-rehearse, namespace: face-prod-rehearsal }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: face-rehearse }
subjects: [{ kind: Group, name: face-prod-rehearsers }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: face-rehearse, namespace: face-prod }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: face-rehearse }
subjects: [{ kind: Group, name: face-prod-rehearsers }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: face-rehearse-preview, namespace: face-prod }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: face-preview }
subjects: [{ kind: Group, name: face-prod-rehearsers }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: face-prod-rehearse }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: face-prod-preview }
subjects: [{ kind: Group, name: face-prod-rehearsers }]
