VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -s -w -X cagraft.dev/cagraft/internal/cli.version=$(VERSION)
GOLANGCI_LINT ?= $$(hack/conda.sh lint golangci-lint=2.12.2)/golangci-lint
K8S_VERSIONS ?= 1.21.2 1.22.4 1.25.3 1.29.4 1.31.4 1.34.3
CLUSTER_TESTS := ./tests/integration ./tests/resilience
FUZZTIME ?= 1m

.PHONY: help build demo test test-versions test-no-apply e2e soak fuzz lint generate verify

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/cagraft.
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/cagraft .

demo: ## Show cagraft on a local API server. KEEP=1 leaves it running.
	@go run ./tests/demo $(if $(KEEP),-keep)

test: ## Run the unit and integration tests with the race detector, in both write modes.
	@hack/control-plane.sh >/dev/null
	go test -race -count=1 -p 1 -timeout 30m ./...
	SERVER_SIDE_APPLY=false go test -race -count=1 -p 1 -timeout 30m $(CLUSTER_TESTS)

test-versions: test-no-apply ## Run the integration tests on each Kubernetes version. Needs micromamba.
	for version in $(K8S_VERSIONS); do \
		echo "Kubernetes $$version"; \
		KUBEBUILDER_ASSETS= K8S_VERSION=$$version go test -count=1 -timeout 30m $(CLUSTER_TESTS) || exit; \
	done

test-no-apply: ## Test on Kubernetes 1.22.4 with server-side apply turned off. Needs micromamba.
	KUBEBUILDER_ASSETS= K8S_VERSION=1.22.4 go test -tags e2e -count=1 ./tests/noapply

soak: ## Race 1,000 upgrades against source changes, in both modes.
	go test -tags e2e -count=1 -timeout 30m -v ./tests/soak $(TESTFLAGS)

fuzz: ## Fuzz the bundle parser and the managedFields editor.
	go test ./internal/bundle -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME) -fuzzminimizetime 20x
	go test ./internal/ssa -run '^$$' -fuzz FuzzEviction -fuzztime $(FUZZTIME) -fuzzminimizetime 20x

e2e: bin/kustomize-controller bin/cainjector ## Run the tests under the real Flux, Helm and cainjector. Needs micromamba.
	@hack/conda.sh flux flux=2.8.8 kubernetes-helm=4.2.0 >/dev/null
	go test -tags e2e -count=1 -timeout 30m ./tests/e2e $(TESTFLAGS)

bin/kustomize-controller: tests/e2e/tools/go.mod
	go -C tests/e2e/tools build -o $(CURDIR)/$@ github.com/fluxcd/kustomize-controller

bin/cainjector: tests/peer/go.mod tests/peer/main.go
	go -C tests/peer build -o $(CURDIR)/$@ .

lint: ## Run go vet and golangci-lint.
	go vet -tags e2e ./...
	go -C tests/peer vet .
	lint=$(GOLANGCI_LINT) && $$lint run && cd tests/peer && $$lint run

generate: ## Write the CRD and the deep-copy code.
	go tool controller-gen object crd paths=./api/... output:crd:dir=config/crd

verify: ## Fail if a generated file or go.mod is out of date.
	go mod tidy -diff
	hack/verify-generated.sh
