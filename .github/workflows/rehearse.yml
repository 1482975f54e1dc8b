name: Rehearse
on:
  schedule:
    - cron: 41 6 * * 1
  workflow_dispatch:
    inputs:
      stacks:
        description: Stacks or patterns, separated by spaces; every stack with backups if it is empty
      from:
        description: The stack that runs the release to try; leave it empty for a restore drill
permissions: {}
jobs:
  stacks:
    if: vars.PULUMI_BACKEND_URL != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      backed-up: ${{ steps.find.outputs.backed-up }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - id: find
        env:
          ONLY: ${{ inputs.stacks || vars.FACE_STACKS }}
        run: node cli/facectl.ts stacks --format github --stack "$ONLY" >> "$GITHUB_OUTPUT"

  rehearse:
    needs: stacks
    if: needs.stacks.outputs.backed-up != '[]'
    strategy:
      fail-fast: false
      # Each copy asks for as much as its stack does.
      max-parallel: 2
      matrix:
        include: ${{ fromJSON(needs.stacks.outputs.backed-up) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 230
    environment: rehearse-${{ matrix.environment }}
    concurrency:
      group: rehearse-${{ matrix.stack }}
      queue: max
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
          login-seconds: 14400
      - env:
          STACK: ${{ matrix.stack }}
          FROM: ${{ inputs.from }}
        run: exec node cli/facectl.ts rehearse --stack "$STACK" ${FROM:+"--release-from=$FROM"} --format markdown >> "$GITHUB_STEP_SUMMARY"
