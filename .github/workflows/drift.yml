name: Drift
on:
  schedule:
    - cron: 23 5 * * *
  workflow_dispatch:
permissions: {}
jobs:
  drift:
    if: vars.PULUMI_BACKEND_URL != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    environment: drift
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
          ONLY: ${{ vars.FACE_STACKS }}
        run: node cli/facectl.ts drift --stack "$ONLY" --timeout 60
