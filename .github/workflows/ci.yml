name: ci

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      # The end-to-end suite makes namespaces, which takes root.
      - name: Run every check
        run: |
          sudo git config --system --add safe.directory "$PWD"
          sudo --preserve-env env "PATH=$PATH" .ci/run
