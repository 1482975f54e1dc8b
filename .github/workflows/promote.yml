name: Promote
on:
  workflow_dispatch:
    inputs:
      from:
        description: The stack that runs the release
        required: true
      to:
        description: The stacks that get it, or patterns such as prod-*, separated by spaces
        required: true
      override:
        description: Gates to let through, separated by spaces
      reason:
        description: Why, if you override a gate
permissions: {}
concurrency:
  group: promote-${{ inputs.to }}
jobs:
  open-pull-request:
    runs-on: ubuntu-24.04
    timeout-minutes: 55
    environment: promote
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          aws-role: ${{ vars.AWS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
          kubeconfig: ${{ secrets.KUBECONFIG }}
      # A pull request opened with the workflow's own token would start no checks.
      - id: app
        uses: actions/create-github-app-token@v3
        with:
          app-id: ${{ vars.PROMOTION_APP_ID }}
          private-key: ${{ secrets.PROMOTION_APP_KEY }}
          permission-contents: write
          permission-pull-requests: write
      - env:
          FROM: ${{ inputs.from }}
          TO: ${{ inputs.to }}
          OVERRIDE: ${{ inputs.override }}
          REASON: ${{ inputs.reason }}
          GITHUB_TOKEN: ${{ steps.app.outputs.token }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
        run: node cli/facectl.ts promote --propose --to="$TO" --override="$OVERRIDE" --reason="$REASON" -- "$FROM"
