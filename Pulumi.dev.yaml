# yaml-language-server: $schema=stack.schema.json
# Development. As shipped it runs stand-ins on the sandbox (npm start), and needs nothing filled in.
# For a cluster of your own: set the context and the two images, and remove the last three settings.
config:
  face:environment: dev
  face:cluster:
    context: face-sandbox
  face:namespace: face-dev
  face:tenant: acme
  face:images:
    backend: face.test/face-backend-stand-in:1
    frontend: face.test/face-frontend-stand-in:1
  # FACE does not dial this at boot, so it starts without a model server.
  face:inferenceUrl: http://model-router.inference:8080
  face:runners:
    etl:
      tier: local
  # "facectl mesh-ca --stack dev" makes a CA and removes this entry.
  face:existingSecrets:
    - core-mesh-ca
  # The sandbox has no registry: its images are loaded beforehand, under names of their own.
  face:imagePullPolicy: IfNotPresent
  face:nodeImage: face.test/node:24
  face:objectStore:
    image: face.test/seaweedfs:4.09
