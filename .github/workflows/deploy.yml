name: Deploy
on:
  push:
    branches: [main]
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
    timeout-minutes: 10
    permissions: { actions: read, contents: read, pull-requests: read }
    outputs:
      stages: ${{ steps.find.outputs.stages }}
      review: ${{ steps.review.outputs.run }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0
      - id: find
        uses: ./.github/actions/stacks
        with:
          only: ${{ inputs.stacks || vars.FACE_STACKS }}
          changed-since: ${{ !github.event.created && !github.event.forced && github.event.before || '' }}
      - if: fromJSON(steps.find.outputs.stages)[8]
        run: echo "::error::There are more stages than jobs. Add jobs to deploy.yml, or use fewer waves." && exit 1
      # The run that previewed the pull request, if this push is the merge of one.
      - id: review
        if: github.event_name == 'push'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          head=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" --jq 'map(select(.merged_at))[0].head.sha // ""')
          if [ -z "$head" ]; then exit 0; fi
          run=$(gh run list --workflow pull-request.yml --commit "$head" --limit 1 --json databaseId --jq '.[].databaseId')
          if [ -z "$run" ]; then echo "::error::The pull request was never previewed. Run Deploy by hand." && exit 1; fi
          echo "run=$run" >> "$GITHUB_OUTPUT"

  # GitHub cannot make jobs as a run goes, so these differ only in their number. One without stacks is skipped.
  stage-1:
    needs: [stacks]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[0] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[0]) }}
      earlier: ${{ toJSON(needs) }}
  stage-2:
    needs: [stacks, stage-1]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[1] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[1]) }}
      earlier: ${{ toJSON(needs) }}
  stage-3:
    needs: [stacks, stage-1, stage-2]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[2] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[2]) }}
      earlier: ${{ toJSON(needs) }}
  stage-4:
    needs: [stacks, stage-1, stage-2, stage-3]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[3] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[3]) }}
      earlier: ${{ toJSON(needs) }}
  stage-5:
    needs: [stacks, stage-1, stage-2, stage-3, stage-4]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[4] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[4]) }}
      earlier: ${{ toJSON(needs) }}
  stage-6:
    needs: [stacks, stage-1, stage-2, stage-3, stage-4, stage-5]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[5] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[5]) }}
      earlier: ${{ toJSON(needs) }}
  stage-7:
    needs: [stacks, stage-1, stage-2, stage-3, stage-4, stage-5, stage-6]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[6] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[6]) }}
      earlier: ${{ toJSON(needs) }}
  stage-8:
    needs: [stacks, stage-1, stage-2, stage-3, stage-4, stage-5, stage-6, stage-7]
    if: ${{ !cancelled() && needs.stacks.result == 'success' && fromJSON(needs.stacks.outputs.stages)[7] }}
    uses: ./.github/workflows/deploy-stage.yml
    permissions: { actions: read, contents: read, id-token: write }
    secrets: inherit
    with:
      stacks: ${{ toJSON(fromJSON(needs.stacks.outputs.stages)[7]) }}
      earlier: ${{ toJSON(needs) }}
