# As it is, it runs stand-ins on the sandbox. Give each tenant a P-256 CA first:
#   pulumi config set --secret acmeMeshCaCert < acme.crt
#   pulumi config set --secret acmeMeshCaKey < acme.key
config:
  face-tenants:context: face-sandbox
  face-tenants:tenants: [acme, globex]
  face-tenants:shared:
    environment: dev
    images:
      backend: face.test/face-backend-stand-in:1
      frontend: face.test/face-frontend-stand-in:1
    inferenceUrl: http://model-router.inference:8080
    runners:
      etl: { tier: local }
    imagePullPolicy: IfNotPresent
    nodeImage: face.test/node:24
    objectStore:
      image: face.test/seaweedfs:4.09
