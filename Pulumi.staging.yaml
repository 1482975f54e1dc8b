# yaml-language-server: $schema=stack.schema.json
# Staging: prod's shape at a smaller size. Replace each blank; "facectl check staging" lists those that are left.
config:
  face:environment: staging
  face:cluster:
    context: "<fill in: the kubeconfig context>"
  face:namespace: face-staging
  # Set this to false if another stack on the same cluster owns the CRDs.
  face:crds: true
  face:tenant: "<fill in: the tenant>"
  # Outside dev, every image is pinned by digest. Write its tag, and run: facectl images pin
  face:images:
    backend: "<fill in: FACE's backend image>"
    frontend: "<fill in: FACE's frontend image>"
  face:promotion:
    from: dev
    soakMinutes: 10
  face:nodeImage: "<fill in: a Node 24 image>"
  face:inferenceUrl: "<fill in: the model server's URL>"
  # A store of this installation's own, inside the cluster.
  face:objectStore:
    endpoint: "<fill in: the object store's host:port>"
  face:controlPlane:
    storage:
      size: 2Gi
    probes:
      readinessPath: /readyz
      livenessPath: /livez
  face:runners:
    etl:
      computeUnits: 2
  face:edge:
    host: "<fill in: the name that browsers use>"
    tlsSecret: face-staging-tls
  # Denies all traffic but FACE's own flows: docs/production.md lists them, and shows how to narrow them.
  face:networkPolicies: {}
  # Create these in the namespace first, or let the stack make them: docs/deploying.md shows both.
  face:existingSecrets:
    - core-mesh-ca
    - objectstore-creds
