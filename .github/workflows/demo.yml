name: Reproduce the demo
on:
  push:
    branches: [main]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  demo:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: make demo
      - name: Put the metrics in the summary
        working-directory: demo/liver
        run: |
          {
            echo "## Scores on the simulated liver phantoms"
            echo "| metric | value |"
            echo "| --- | --- |"
            jq -r 'to_entries[] | "| \(.key) | \(.value * 1000 | round / 1000) |"' metrics.json
          } >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: demo/liver/outputs/report
