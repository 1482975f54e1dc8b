name: Test
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: npm run lint
      - run: npm test

  cluster:
    # These tests need root and half an hour, so they run only where you name a runner for them.
    if: vars.FACE_SANDBOX_RUNNER != '' && github.event.pull_request.head.repo.fork != true
    runs-on: ${{ vars.FACE_SANDBOX_RUNNER }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # a test upgrades from an earlier commit
          persist-credentials: false
      - run: sudo env "PATH=$PATH" npm run test:programs
      - run: sudo env "PATH=$PATH" npm run test:e2e
