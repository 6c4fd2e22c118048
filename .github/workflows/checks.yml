name: Checks
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the test of released studies takes their code from git
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: bash .ci/run
