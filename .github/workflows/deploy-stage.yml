name: Deploy the stacks of one stage
on:
  workflow_call:
    inputs:
      stacks:
        type: string
        required: true
      earlier:
        description: The results and the outputs of the jobs before this one, as JSON
        type: string
        required: true
permissions: {}
jobs:
  deploy:
    strategy:
      # To fail fast would cancel updates midway, which leaves a lock and pending operations.
      fail-fast: false
      max-parallel: 4
      matrix:
        stack: ${{ fromJSON(inputs.stacks) }}
    runs-on: ubuntu-24.04
    environment: ${{ matrix.stack }}
    concurrency:
      group: deploy-${{ matrix.stack }}
      cancel-in-progress: false
    permissions: { actions: read, contents: read, id-token: write }
    env:
      REVIEW: ${{ fromJSON(inputs.earlier).stacks.outputs.review }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          # The newest commit, so that a run which has waited for its approval never puts an older one over it.
          ref: main
      - uses: ./.github/actions/setup
        with:
          aws-role: ${{ vars.AWS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - if: env.REVIEW != ''
        uses: actions/download-artifact@v8
        with:
          name: report-${{ matrix.stack }}
          path: ${{ runner.temp }}
          run-id: ${{ env.REVIEW }}
          github-token: ${{ github.token }}
      - env:
          STACK: ${{ matrix.stack }}
          # After a failure no release goes further, but a change of settings still does.
          HAS_FAILED: ${{ (contains(fromJSON(inputs.earlier).*.result, 'failure') || contains(fromJSON(inputs.earlier).*.result, 'cancelled')) && 'yes' || '' }}
          OVERRIDE: ${{ github.event.inputs.override }}
          REASON: ${{ github.event.inputs.reason }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
        run: |
          read -ra gates <<< "$OVERRIDE"
          exec node cli/facectl.ts up --stack "$STACK" --gates "${gates[@]/#/--override=}" --reason="$REASON" \
            ${REVIEW:+"--expect=$RUNNER_TEMP/$STACK.json"} ${HAS_FAILED:+--settings-only}
