levels:
  - interval: 2m
  - interval: 10m
  - interval: 1h
snapshot:
  interval: 1h
  retention: 24h
dbs:
  - path: ${SQLITE_PATH}
    replica:
      type: s3
      endpoint: http://${MINIO_ENDPOINT}
      region: us-east-1
      force-path-style: true
      bucket: ${MINIO_BUCKET}
      path: litestream/face.db
      access-key-id: ${MINIO_ACCESS_KEY}
      secret-access-key: ${MINIO_SECRET_KEY}
      sync-interval: 1s
