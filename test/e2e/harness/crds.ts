/** A stand-in for another project's CRD: it stores any spec and any status. */
export function standInCrd(group: string, kind: string, { scope = "Namespaced", versions = ["v1"] } = {}) {
  const plural = `${kind.toLowerCase()}s`.replace(/ss?s$/, "sses").replace(/cys$/, "cies");
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}`, annotations: { "api-approved.kubernetes.io": "unapproved, a stand-in" } },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: versions.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      })),
    },
  };
}
