# Measures the models of compilewatch.toml at the pull request's base and with its change, on one machine.
name: torch.compile

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: compilewatch-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the pull request as merged, and its base
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # List compilewatch there, as a wheel or a git URL, beside your torch and whatever your models import.
      - run: pip install --no-cache-dir --requirement requirements.txt

      - name: Compare with the base
        run: >-
          compilewatch compare --base HEAD~1 --head . --runner local
          --fail-on regression --format markdown --output compilewatch.md

      - name: Show the report
        if: ${{ !cancelled() && hashFiles('compilewatch.md') != '' }}
        run: cat compilewatch.md >> "$GITHUB_STEP_SUMMARY"

      # A fork's token cannot comment, and a comment may have 65,536 characters.
      - name: Post the report
        if: ${{ !cancelled() && hashFiles('compilewatch.md') != '' && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: head --bytes 60000 compilewatch.md | gh pr comment "$NUMBER" --body-file - --edit-last --create-if-none

      - name: Keep the logs, repro scripts and HTML report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: compilewatch
          path: .compilewatch/artifacts
          include-hidden-files: true
