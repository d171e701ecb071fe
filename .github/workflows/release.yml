name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      - uses: mamba-org/setup-micromamba@v2
      - run: hack/install-tools helm buildah
      # Ubuntu lets only root, and its own buildah, make user namespaces.
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sudo git config --system --add safe.directory "$PWD"
          sudo --preserve-env=GH_TOKEN,GITHUB_ACTOR,GITHUB_REF_NAME env "PATH=$PATH" bash -e <<'END'
          printenv GH_TOKEN | .tools/bin/buildah login --username "$GITHUB_ACTOR" --password-stdin ghcr.io
          printenv GH_TOKEN | .tools/bin/helm registry login --username "$GITHUB_ACTOR" --password-stdin ghcr.io
          hack/publish "$GITHUB_REF_NAME"
          END
