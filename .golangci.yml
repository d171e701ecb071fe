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
        leaves:
          files: ["**/internal/seq/*.go", "**/internal/shell/*.go", "**/internal/document/*.go", "!$test"]
          list-mode: lax
          deny: &upward
            - {pkg: github.com/quorate-etcd/quorate/internal, desc: imports follow the table in docs/architecture.md}
        membership:
          files: ["**/internal/membership/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/quorate-etcd/quorate/internal/seq$
            - github.com/quorate-etcd/quorate/internal/shell$
          deny: &no-io
            - {pkg: os, desc: decisions do no I/O}
            - {pkg: net/http, desc: decisions do no I/O}
            - {pkg: context, desc: decisions do no I/O}
        planner:
          files: ["**/internal/planner/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/coreos/go-semver/semver$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/seq$
          deny: *no-io
        deletion:
          files: ["**/internal/deletion/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
            - github.com/quorate-etcd/quorate/internal/seq$
          deny: *no-io
        advice:
          files: ["**/internal/advice/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/dustin/go-humanize$
            - github.com/quorate-etcd/quorate/internal/deletion$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
            - github.com/quorate-etcd/quorate/internal/seq$
            - github.com/quorate-etcd/quorate/internal/shell$
          deny: *no-io
        etcdadmin:
          files: ["**/internal/etcdadmin/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/coreos/go-semver/semver$
            - github.com/prometheus/client_model/go$
            - github.com/prometheus/common
            - go.etcd.io/etcd/api
            - go.etcd.io/etcd/client
            - golang.org/x/sync/errgroup$
            - google.golang.org/grpc
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
        reconcile:
          files: ["**/internal/reconcile/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/deletion$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
            - github.com/quorate-etcd/quorate/internal/seq$
        datadir:
          files: ["**/internal/datadir/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/shell$
          deny: *upward
        catalog:
          files: ["**/internal/backup/catalog/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/seq$
          deny: *no-io
        store:
          files: ["**/internal/backup/store/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/document$
          deny: *upward
        backup:
          files: ["**/internal/backup/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/backup/
            - github.com/quorate-etcd/quorate/internal/datadir$
            - github.com/quorate-etcd/quorate/internal/document$
            - github.com/quorate-etcd/quorate/internal/seq$
          deny: *upward
        inventory:
          files: ["**/internal/inventory/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/document$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
          deny: *upward
        kube:
          files: ["**/internal/kube/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/etcdadmin$
            - github.com/quorate-etcd/quorate/internal/membership$
          deny: *upward
        host:
          files: ["**/internal/host/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/datadir$
            - github.com/quorate-etcd/quorate/internal/inventory$
            - github.com/quorate-etcd/quorate/internal/kube$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
            - github.com/quorate-etcd/quorate/internal/platform/kubeadm$
            - github.com/quorate-etcd/quorate/internal/platform/layout$
            - github.com/quorate-etcd/quorate/internal/platform/rancher$
            - github.com/quorate-etcd/quorate/internal/reconcile$
            - github.com/quorate-etcd/quorate/internal/seq$
            - github.com/quorate-etcd/quorate/internal/shell$
          deny: *upward
        history:
          files: ["**/internal/history/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
            - github.com/quorate-etcd/quorate/internal/reconcile$
          deny: *upward
        gauges:
          files: ["**/internal/gauges/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/membership$
          deny: *upward
        upgrade:
          files: ["**/internal/upgrade/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/controlplane$
            - github.com/quorate-etcd/quorate/internal/datadir$
            - github.com/quorate-etcd/quorate/internal/host$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
            - github.com/quorate-etcd/quorate/internal/seq$
          deny: *upward
        controlplane:
          files: ["**/internal/controlplane/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/history$
            - github.com/quorate-etcd/quorate/internal/etcdadmin$
            - github.com/quorate-etcd/quorate/internal/inventory$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
            - github.com/quorate-etcd/quorate/internal/reconcile$
            - github.com/quorate-etcd/quorate/internal/shell$
          deny: *upward
        terraform:
          files: ["**/internal/platform/kops/terraform/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/document$
          deny: *upward
        one-platform:
          files: ["**/internal/platform/*/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/controlplane$
            - github.com/quorate-etcd/quorate/internal/deletion$
            - github.com/quorate-etcd/quorate/internal/document$
            - github.com/quorate-etcd/quorate/internal/etcdadmin$
            - github.com/quorate-etcd/quorate/internal/inventory$
            - github.com/quorate-etcd/quorate/internal/kube$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/platform/kops/terraform$
            - github.com/quorate-etcd/quorate/internal/platform/layout$
            - github.com/quorate-etcd/quorate/internal/seq$
            - github.com/quorate-etcd/quorate/internal/shell$
          deny: *upward
        platform:
          files: ["**/internal/platform/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/controlplane$
            - github.com/quorate-etcd/quorate/internal/etcdadmin$
            - github.com/quorate-etcd/quorate/internal/inventory$
            - github.com/quorate-etcd/quorate/internal/kube$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/platform/
            - github.com/quorate-etcd/quorate/internal/seq$
            - github.com/quorate-etcd/quorate/internal/shell$
          deny: *upward
        recovery:
          files: ["**/internal/recovery/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/backup
            - github.com/quorate-etcd/quorate/internal/controlplane$
            - github.com/quorate-etcd/quorate/internal/datadir$
            - github.com/quorate-etcd/quorate/internal/etcdadmin$
            - github.com/quorate-etcd/quorate/internal/history$
            - github.com/quorate-etcd/quorate/internal/host$
            - github.com/quorate-etcd/quorate/internal/kube$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
            - github.com/quorate-etcd/quorate/internal/platform$
            - github.com/quorate-etcd/quorate/internal/platform/layout$
            - github.com/quorate-etcd/quorate/internal/reconcile$
            - github.com/quorate-etcd/quorate/internal/seq$
            - github.com/quorate-etcd/quorate/internal/shell$
          deny: *upward
        controller:
          files: ["**/internal/controller/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/gauges$
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/controlplane$
            - github.com/quorate-etcd/quorate/internal/deletion$
            - github.com/quorate-etcd/quorate/internal/kube$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
            - github.com/quorate-etcd/quorate/internal/platform$
            - github.com/quorate-etcd/quorate/internal/platform/clusterapi$
            - github.com/quorate-etcd/quorate/internal/reconcile$
            - github.com/quorate-etcd/quorate/internal/shell$
          deny: *upward
        render:
          files: ["**/internal/render/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/backup/catalog$
            - github.com/quorate-etcd/quorate/internal/datadir$
            - github.com/quorate-etcd/quorate/internal/history$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
            - github.com/quorate-etcd/quorate/internal/reconcile$
            - github.com/quorate-etcd/quorate/internal/recovery$
            - github.com/quorate-etcd/quorate/internal/seq$
            - github.com/quorate-etcd/quorate/internal/shell$
          deny: *upward
        sandbox:
          files: ["**/internal/sandbox/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/membership$
          deny: *upward
        demo:
          files: ["**/internal/demo/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/render$
            - github.com/quorate-etcd/quorate/internal/sandbox$
            - github.com/quorate-etcd/quorate/internal/shell$
          deny: *upward
        cli:
          files: ["**/internal/cli/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/quorate-etcd/quorate/internal/sandbox, desc: the sandbox is for the demo and the tests}
        quorate:
          files: ["**/*.go", "!**/internal/**", "!**/cmd/**", "!**/e2e/**", "!**/bench/**", "!**/hack/**", "!**/examples/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/quorate-etcd/quorate/internal/advice$
            - github.com/quorate-etcd/quorate/internal/controlplane$
            - github.com/quorate-etcd/quorate/internal/deletion$
            - github.com/quorate-etcd/quorate/internal/inventory$
            - github.com/quorate-etcd/quorate/internal/membership$
            - github.com/quorate-etcd/quorate/internal/planner$
            - github.com/quorate-etcd/quorate/internal/reconcile$
            - github.com/quorate-etcd/quorate/internal/seq$
            - github.com/quorate-etcd/quorate/internal/shell$
        one-way-to-etcd:
          files: ["**/internal/**/*.go", "!**/internal/etcdadmin/*.go", "!**/internal/sandbox/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: go.etcd.io/etcd/client/v3, desc: only etcdadmin talks to a running etcd}
            - {pkg: google.golang.org/grpc, desc: only etcdadmin talks to a running etcd}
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
