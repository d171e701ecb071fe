version: "2"

run:
  build-tags: [e2e, bench]

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - intrange
    - makezero
    - nilerr
    - nilnil
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    # The import directions of docs/architecture.md.
    depguard:
      rules:
        membership:
          files: ["**/internal/membership/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
          deny:
            - {pkg: os, desc: the planner does no I/O}
            - {pkg: net/http, desc: the planner does no I/O}
            - {pkg: context, desc: the planner does no I/O}
        reconcile:
          files: ["**/internal/reconcile/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/quorate-etcd/quorate/internal/membership]
        etcdadmin:
          files: ["**/internal/etcdadmin/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/quorate-etcd/quorate/internal/membership
            - go.etcd.io/etcd/api
            - go.etcd.io/etcd/client
            - google.golang.org/grpc
        inventory:
          files: ["**/internal/inventory/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/quorate-etcd/quorate/internal/document
            - github.com/quorate-etcd/quorate/internal/membership
            - go.yaml.in/yaml
        leaves:
          files:
            - "**/internal/document/*.go"
            - "**/internal/kube/*.go"
            - "**/internal/recovery/*.go"
            - "**/internal/terraform/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/quorate-etcd/quorate/internal/reconcile, desc: imports point downwards}
            - {pkg: github.com/quorate-etcd/quorate/internal/controlplane, desc: imports point downwards}
            - {pkg: github.com/quorate-etcd/quorate/internal/platform, desc: imports point downwards}
        below-the-front-ends:
          files: ["**/internal/**/*.go", "!**/internal/cli/*.go", "!**/internal/demo/*.go", "!$test"]
          deny:
            - {pkg: github.com/quorate-etcd/quorate/internal/cli, desc: imports point downwards}
            - {pkg: github.com/quorate-etcd/quorate/internal/render, desc: only the command line prints}
            - {pkg: github.com/quorate-etcd/quorate/internal/controller, desc: imports point downwards}
            - {pkg: github.com/quorate-etcd/quorate/internal/demo, desc: imports point downwards}
        sandbox:
          files: ["**/internal/**/*.go", "!**/internal/sandbox/**", "!**/internal/demo/*.go", "!**/*test/*.go", "!$test"]
          deny:
            - {pkg: github.com/quorate-etcd/quorate/internal/sandbox, desc: the sandbox is for the demo and the tests}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/quorate-etcd/quorate]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
