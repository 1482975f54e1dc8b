name: face-tenants
description: One FACE installation for each tenant, from a CommonJS program
runtime:
  name: nodejs
  options:
    typescript: false
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
