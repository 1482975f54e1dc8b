name: Deploy
on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      override:
        description: Gates to let through, separated by spaces
      reason:
        description: Why, if you override a gate
permissions: {}
# In promotion order. A stack that FACE_STACKS does not list is skipped, and a failure stops those after it.
jobs:
  dev:
    if: ${{ !failure() && !cancelled() && vars.PULUMI_BACKEND_URL != '' && contains(fromJSON(vars.FACE_STACKS || '[]'), 'dev') }}
    uses: ./.github/workflows/deploy-stack.yml
    permissions:
      contents: read
      id-token: write
    secrets: inherit
    with:
      stack: dev
      override: ${{ inputs.override }}
      reason: ${{ inputs.reason }}
  staging:
    needs: [dev]
    if: ${{ !failure() && !cancelled() && vars.PULUMI_BACKEND_URL != '' && contains(fromJSON(vars.FACE_STACKS || '[]'), 'staging') }}
    uses: ./.github/workflows/deploy-stack.yml
    permissions:
      contents: read
      id-token: write
    secrets: inherit
    with:
      stack: staging
      override: ${{ inputs.override }}
      reason: ${{ inputs.reason }}
  prod:
    needs: [dev, staging]
    if: ${{ !failure() && !cancelled() && vars.PULUMI_BACKEND_URL != '' && contains(fromJSON(vars.FACE_STACKS || '[]'), 'prod') }}
    uses: ./.github/workflows/deploy-stack.yml
    permissions:
      contents: read
      id-token: write
    secrets: inherit
    with:
      stack: prod
      override: ${{ inputs.override }}
      reason: ${{ inputs.reason }}
