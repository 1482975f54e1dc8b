# yaml-language-server: $schema=stack.schema.json
# Production, under the strictest rules. Replace each blank; "facectl check prod" lists those that are left.
config:
  face:environment: prod
  face:cluster:
    context: "<fill in: the kubeconfig context>"
    # kubectl get namespace kube-system -o jsonpath='{.metadata.uid}'
    id: "<fill in: the cluster's id>"
  face:namespace: face-prod
  # Set this to false if another stack on the same cluster owns the CRDs.
  face:crds: true
  face:tenant: "<fill in: the tenant>"
  # Outside dev, every image is pinned by digest. Write its tag, and run: facectl images pin
  face:images:
    backend: "<fill in: FACE's backend image>"
    frontend: "<fill in: FACE's frontend image>"
  face:promotion:
    from: staging
    soakMinutes: 1440
  face:nodeImage: "<fill in: a Node 24 image>"
  face:inferenceUrl: "<fill in: the model server's URL>"
  face:adminEmail: "<fill in: the break-glass admin's address>"
  # A store of this installation's own. FACE's bucket "face" has a fixed name, so AWS S3 will not do.
  face:objectStore:
    endpoint: "<fill in: the object store's host:port>"
    tls: true
  face:controlPlane:
    resources:
      requests: { cpu: "2", memory: 1Gi }
      limits: { cpu: "4", memory: 4Gi }
    storage:
      size: 10Gi
    scheduleExecuteFetch: true
    probes:
      readinessPath: /readyz
      livenessPath: /livez
    env:
      - name: REQUIRE_RUNNER_ISOLATION
        value: "true"
  face:runners:
    etl:
      computeUnits: 4
      probes:
        readinessPath: /readyz
        livenessPath: /livez
  # After the first update, "facectl key export" prints what to record here. The rule key-escrowed warns until then.
  face:envelopeKey:
    generation: 1
  # A nightly copy of all data in a second store, and one before each release: docs/backups.md.
  face:backup:
    url: "<fill in: the second store's URL>"
    bucket: "<fill in: its bucket>"
    image: "<fill in: an rclone image>"
  face:sleeve:
    replicas: 2
  face:edge:
    host: "<fill in: the name that browsers use>"
    tlsSecret: face-tls
  # Denies all traffic but FACE's own flows: docs/production.md lists them, and shows how to narrow them.
  face:networkPolicies: {}
  # Create these in the namespace first, or let the stack make them: docs/deploying.md shows both.
  face:existingSecrets:
    - core-mesh-ca
    - face-backup
    - objectd-key-face-app
    - objectd-key-face-litestream
    - objectd-key-face-vacuum
