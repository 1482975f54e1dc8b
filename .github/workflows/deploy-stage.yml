name: Deploy the stacks of one stage
on:
  workflow_call:
    inputs:
      stacks:
        type: string
        required: true
      has-failed:
        description: Whether an earlier stage has failed. Then no release goes further, but a change of settings does.
        type: boolean
        required: true
permissions: {}
jobs:
  deploy:
    strategy:
      # To fail fast would cancel updates midway, which leaves a lock and pending operations.
      fail-fast: false
      max-parallel: 4
      matrix:
        include: ${{ fromJSON(inputs.stacks) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 230
    environment: ${{ matrix.environment }}
    concurrency:
      group: deploy-${{ matrix.stack }}
      cancel-in-progress: false
      queue: max
    permissions: { actions: read, contents: read, id-token: write, pull-requests: read }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          # The newest commit, so that a run which has waited for its approval never puts an older one over it.
          ref: main
          fetch-depth: 0
      - uses: ./.github/actions/setup
        with:
          aws-role: ${{ vars.AWS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
          kubeconfig: ${{ secrets.KUBECONFIG }}
          login-seconds: 14400
      - env:
          STACK: ${{ matrix.stack }}
          OVERRIDE: ${{ github.event.inputs.override }}
          REASON: ${{ github.event.inputs.reason }}
          GITHUB_TOKEN: ${{ github.token }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
        run: >-
          exec node cli/facectl.ts up --stack "$STACK" --gates --override="$OVERRIDE" --reason="$REASON"
          ${{ github.event_name != 'workflow_dispatch' && '--pending --reviewed' || '' }}
          ${{ github.event_name == 'schedule' && '--unattended' || '' }}
          ${{ inputs.has-failed && '--settings-only' || '' }}
