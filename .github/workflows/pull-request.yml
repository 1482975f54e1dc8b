name: Pull request
on: pull_request
permissions: {}
concurrency:
  group: pull-request-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  # Needs no credentials, so it is safe for forks.
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: node cli/facectl.ts check --format github

  stacks:
    if: vars.PULUMI_BACKEND_URL != '' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      all: ${{ steps.find.outputs.all }}
      names: ${{ steps.find.outputs.names }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 2
      - uses: ./.github/actions/setup
      # The checkout is a merge, whose first parent is the base.
      - id: find
        env:
          ONLY: ${{ vars.FACE_STACKS }}
        run: node cli/facectl.ts stacks --format github --stack "$ONLY" --changed-since HEAD^1 >> "$GITHUB_OUTPUT"

  # Runs the pull request's code with a stack's secrets. Give the environment preview-prod a required reviewer.
  preview:
    needs: stacks
    if: needs.stacks.outputs.all != '[]'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.stacks.outputs.all) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    environment: preview-${{ matrix.environment }}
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
      - env:
          STACK: ${{ matrix.stack }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
        run: >-
          node cli/facectl.ts preview --stack "$STACK" --format markdown --reports "$RUNNER_TEMP/reports"
          ${{ matrix.removed && '--removed' || '' }} >> "$GITHUB_STEP_SUMMARY"
      # The deploy after the merge is held to this report.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report-${{ matrix.stack }}
          path: ${{ runner.temp }}/reports/${{ matrix.stack }}.json
          retention-days: 30
          overwrite: true

  # The only job that can write. It checks out the base, and so runs none of the pull request's code.
  comment:
    needs: [stacks, preview]
    if: ${{ !cancelled() && needs.stacks.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          ref: ${{ github.event.pull_request.base.sha }}
      - uses: ./.github/actions/setup
      - if: needs.stacks.outputs.all != '[]'
        uses: actions/download-artifact@v8
        with:
          pattern: report-*
          merge-multiple: true
          path: ${{ runner.temp }}/reports
      - env:
          STACKS: ${{ needs.stacks.outputs.names }}
          GITHUB_TOKEN: ${{ github.token }}
        run: node cli/facectl.ts summarize "$RUNNER_TEMP/reports" --stacks "$STACKS" --comment
