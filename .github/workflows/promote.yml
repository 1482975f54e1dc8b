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
    timeout-minutes: 60
    environment: promote
    permissions:
      contents: read
      id-token: write
    env:
      FROM: ${{ inputs.from }}
      TO: ${{ inputs.to }}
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
          OVERRIDE: ${{ inputs.override }}
          REASON: ${{ inputs.reason }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
        shell: bash # for pipefail
        run: |
          read -ra gates <<< "$OVERRIDE"
          read -ra to <<< "$TO"
          node cli/facectl.ts promote --format markdown "${gates[@]/#/--override=}" --reason="$REASON" \
            "${to[@]/#/--to=}" -- "$FROM" | tee "$RUNNER_TEMP/body.md"
      # A pull request opened with the workflow's own token would start no checks.
      # If only some stacks have passed their gates, it has those, and the job still fails.
      - id: app
        if: ${{ !cancelled() }}
        uses: actions/create-github-app-token@v3
        with:
          app-id: ${{ vars.PROMOTION_APP_ID }}
          private-key: ${{ secrets.PROMOTION_APP_KEY }}
          permission-contents: write
          permission-pull-requests: write
      - if: ${{ !cancelled() && steps.app.outcome == 'success' }}
        env:
          GH_TOKEN: ${{ steps.app.outputs.token }}
          APP: ${{ steps.app.outputs.app-slug }}
        run: |
          if git diff --quiet; then exit 0; fi
          branch="promote/$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          git switch --create "$branch"
          git -c user.name="${APP}[bot]" -c user.email="${APP}[bot]@users.noreply.github.com" \
            commit --all --message "Promote $FROM to $TO"
          gh auth setup-git
          git push origin "$branch"
          gh pr create --head "$branch" --title "Promote $FROM to $TO" --body-file "$RUNNER_TEMP/body.md"
