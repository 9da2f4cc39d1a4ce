name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  nightly:
    strategy:
      fail-fast: false
      matrix:
        stage: [nightly_seeds, nightly_planted, nightly_chaos]
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/run
        with:
          stages: install ${{ matrix.stage }}
