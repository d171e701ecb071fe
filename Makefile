# Programs that the targets need are installed into .tools; see hack/install-tools.
export CGO_ENABLED := 0
TOOLS := $(CURDIR)/.tools/bin
ETCD_VERSIONS := 3.6.17 3.5.36 3.5.21

.PHONY: dist build test lint vet race-build race versions e2e-tools e2e chaos chaos-mutants prove docs bench

build:
	go build -o quorate ./cmd/quorate

# Needs only Go.
test:
	go test ./...

vet:
	go build ./...
	go vet -tags e2e,bench ./...

# The linter caches findings with their paths, so a cache that two checkouts share gives wrong ones.
lint:
	hack/install-tools lint
	GOLANGCI_LINT_CACHE=$(CURDIR)/.lint-cache $(TOOLS)/golangci-lint run ./...

# Only compiles what race runs, into the build cache.
RACE ?= . ./internal/...
race-build:
	CGO_ENABLED=1 go test -race -run '^$$' $(RACE)

race:
	CGO_ENABLED=1 go test -race $(RACE)

# Needs only Go: the planner over every state of up to MEMBERS members, then the mutants.
MEMBERS ?= 7
EXPLORE ?= TestEvery
prove:
	go test -count=1 -v -timeout 0 ./internal/planner -run '$(EXPLORE)' -members $(MEMBERS) -run-members 4
	go run ./hack/mutate

# The whole-binary suite on the etcd releases that `go test` does not bring along.
versions:
	hack/install-tools etcd
	for version in $(ETCD_VERSIONS); do \
		echo "etcd $$version"; \
		QUORATE_TEST_ETCD=$(TOOLS)/etcd-$$version go test -count=1 ./e2e/cli || exit; \
	done

e2e-tools:
	hack/install-tools etcd kubernetes containerd hosts helm buildah cluster-api ansible backup

# Needs Linux and root: it makes namespaces of its own for kubeadm and kubelet. It runs the
# tests that `go test` leaves out, but for the chaos. The hosts keep two cores busy, so they run
# alone. The others mostly wait, so two of their packages run at once.
E2E_FILES = $(filter-out e2e/chaos/% e2e/hosts/%,$(shell grep -l '^//go:build e2e' e2e/*/*_test.go))
e2e: e2e-tools
	go test -tags e2e -count=1 -timeout 45m ./e2e/hosts
	@go test -tags e2e -count=1 -p 2 -timeout 45m $(addprefix ./,$(sort $(dir $(E2E_FILES)))) \
		-run "^($$(sed -n 's/^func \(Test[^(]*\).*/\1/p' $(E2E_FILES) | paste -sd '|'))$$"

# Needs Linux and root. It runs ROUNDS seeds from SEED on, or else those of SEEDS.
ROUNDS ?= 8
SEED ?= 0
PARALLEL ?= 6
chaos:
	hack/install-tools etcd
	go test -tags e2e -count=1 -v -parallel $(PARALLEL) -timeout 0 ./e2e/chaos -rounds $(ROUNDS) -seed $(SEED) -seeds '$(SEEDS)'

# Needs Linux and root. It passes only if the chaos loses quorum once a quorum check is broken.
chaos-mutants:
	hack/install-tools etcd
	hack/chaos-mutants

# Needs Linux, root and an idle host. BENCH picks among the directories of bench/, and
# BENCHFLAGS goes to their tests; see docs/performance.md.
BENCH ?= $(sort $(patsubst bench/%/,%,$(dir $(wildcard bench/*/*_test.go))))
bench:
	hack/install-tools etcd kubernetes containerd hosts cluster-api backup
	for name in $(BENCH); do \
		go test -tags bench -count=1 -v -timeout 45m ./bench/$$name $(BENCHFLAGS) || exit; \
	done

# Static archives, Debian packages, the chart and checksums, in dist/. Needs dpkg-deb.
dist:
	hack/install-tools helm
	hack/dist

# Rewrites docs/commands.md from the commands' own help, and the README's picture from real output.
docs:
	go test ./internal/cli -run TestCommandReference -rewrite
	go test ./e2e/cli -run TestScreens -rewrite
