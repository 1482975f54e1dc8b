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
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: npm ci --omit=dev --ignore-scripts
      - run: node cli/facectl.ts check --format github

  stacks:
    if: vars.PULUMI_BACKEND_URL != '' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      all: ${{ steps.find.outputs.all }}
      removed: ${{ steps.find.outputs.removed }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 2
      - id: find
        uses: ./.github/actions/stacks
        with:
          only: ${{ vars.FACE_STACKS }}
          changed-since: HEAD^1 # the checkout is a merge, whose first parent is the base

  # Runs the pull request's code with a stack's secrets. Give the environment preview-prod a required reviewer.
  preview:
    needs: stacks
    if: needs.stacks.outputs.all != '[]'
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(needs.stacks.outputs.all) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    environment: preview-${{ matrix.stack }}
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
          IS_REMOVED: ${{ contains(fromJSON(needs.stacks.outputs.removed), matrix.stack) && 'yes' || '' }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
        run: |
          report="$RUNNER_TEMP/$STACK.json"
          node cli/facectl.ts preview --stack "$STACK" --format json ${IS_REMOVED:+--removed} > "$report" || status=$?
          node cli/facectl.ts summarize "$report" >> "$GITHUB_STEP_SUMMARY"
          exit "${status:-0}"
      # The deploy after the merge is held to this report.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report-${{ matrix.stack }}
          path: ${{ runner.temp }}/${{ matrix.stack }}.json
          retention-days: 30
          overwrite: true

  summarize:
    needs: [stacks, preview]
    if: ${{ !cancelled() && needs.stacks.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: npm ci --omit=dev --ignore-scripts
      - if: needs.stacks.outputs.all != '[]'
        uses: actions/download-artifact@v8
        with:
          pattern: report-*
          merge-multiple: true
          path: reports
      - env:
          STACKS: ${{ needs.stacks.outputs.all }}
        run: |
          mapfile -t reports < <(jq -r '.[] | "reports/\(.).json"' <<< "$STACKS")
          if [ "${#reports[@]}" -eq 0 ]; then
            echo "This changes no stack."
          else
            node cli/facectl.ts summarize "${reports[@]}"
          fi > summary.md
      - uses: actions/upload-artifact@v7
        with:
          name: summary
          path: summary.md
          retention-days: 1
          overwrite: true

  # The only job that can write, and it runs none of the pull request's code.
  comment:
    needs: summarize
    if: ${{ !cancelled() && needs.summarize.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: summary
      - env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          marker='<!-- face-preview -->'
          { echo "$marker" && cat summary.md; } > comment.md
          issues="repos/$GITHUB_REPOSITORY/issues"
          mine=".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$marker\"))) | .id"
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$mine" | sed -n 1p)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@comment.md
          else
            gh api --silent "$issues/$NUMBER/comments" --field body=@comment.md
          fi
