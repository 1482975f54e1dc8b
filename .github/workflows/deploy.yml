name: Deploy
on:
  push:
    branches: [main]
  # This deploys a stack whose window has opened, and one whose deploy was lost.
  schedule:
    - cron: 7,37 * * * *
  workflow_dispatch:
    inputs:
      stacks:
        description: Stacks or patterns, separated by spaces; every stack if it is empty
      override:
        description: Gates to let through, separated by spaces
      reason:
        description: Why, if you override a gate
permissions: {}
jobs:
  stacks:
    if: vars.PULUMI_BACKEND_URL != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    environment: drift
    permissions: { contents: read, id-token: write }
    outputs:
      stages: ${{ steps.find.outputs.stages }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          ref: main
          fetch-depth: 0
      - uses: ./.github/actions/setup
        with:
          aws-role: ${{ vars.AWS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - id: find
        env:
          ONLY: ${{ inputs.stacks || vars.FACE_STACKS }}
        run: >-
          node cli/facectl.ts stacks --format github --stack "$ONLY"
          ${{ github.event_name == 'push' && '--pending' || '' }}
          ${{ github.event_name == 'schedule' && '--unattended' || '' }}
          >> "$GITHUB_OUTPUT"
      - if: fromJSON(steps.find.outputs.stages)[8]
        run: echo "::error::There are more stages than jobs. Add jobs to deploy.yml, or use fewer waves." && exit 1

  # GitHub cannot make jobs as a run goes, so these differ only in their number. One without stacks is skipped.
  stage-1:
    needs: [stacks]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[0] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write, pull-requests: read }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[0]) }}
      has-failed: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') }}
  stage-2:
    needs: [stacks, stage-1]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[1] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write, pull-requests: read }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[1]) }}
      has-failed: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') }}
  stage-3:
    needs: [stacks, stage-1, stage-2]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[2] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write, pull-requests: read }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[2]) }}
      has-failed: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') }}
  stage-4:
    needs: [stacks, stage-1, stage-2, stage-3]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[3] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write, pull-requests: read }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[3]) }}
      has-failed: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') }}
  stage-5:
    needs: [stacks, stage-1, stage-2, stage-3, stage-4]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[4] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write, pull-requests: read }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[4]) }}
      has-failed: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') }}
  stage-6:
    needs: [stacks, stage-1, stage-2, stage-3, stage-4, stage-5]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[5] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write, pull-requests: read }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[5]) }}
      has-failed: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') }}
  stage-7:
    needs: [stacks, stage-1, stage-2, stage-3, stage-4, stage-5, stage-6]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[6] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write, pull-requests: read }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[6]) }}
      has-failed: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') }}
  stage-8:
    needs: [stacks, stage-1, stage-2, stage-3, stage-4, stage-5, stage-6, stage-7]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[7] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write, pull-requests: read }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[7]) }}
      has-failed: ${{ contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled') }}
