name: face-tenants
description: One FACE installation for each tenant, from a CommonJS program
main: index.cjs
runtime:
  name: nodejs
  options:
    typescript: false
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
