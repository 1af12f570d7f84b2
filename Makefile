VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -s -w -X cagraft.dev/cagraft/internal/cli.version=$(VERSION)
GOLANGCI_LINT ?= $$(hack/conda.sh lint golangci-lint=2.12.2)/golangci-lint

.PHONY: help build demo test e2e lint generate verify

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/cagraft.
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/cagraft .

demo: ## Show cagraft on a local API server. KEEP=1 leaves it running.
	@go run ./tests/demo $(if $(KEEP),-keep)

test: ## Run the unit and integration tests with the race detector.
	@hack/control-plane.sh >/dev/null
	go test -race -count=1 -timeout 30m ./...

e2e: bin/kustomize-controller ## Run the tests under the real Flux and Helm. Needs micromamba.
	@hack/conda.sh flux flux=2.8.8 kubernetes-helm=4.2.0 >/dev/null
	go test -tags e2e -count=1 -timeout 30m ./tests/e2e $(TESTFLAGS)

bin/kustomize-controller: tests/e2e/tools/go.mod
	go -C tests/e2e/tools build -o $(CURDIR)/$@ github.com/fluxcd/kustomize-controller

lint: ## Run go vet and golangci-lint.
	go vet -tags e2e ./...
	$(GOLANGCI_LINT) run

generate: ## Write the CRD and the deep-copy code.
	go tool controller-gen object crd paths=./api/... output:crd:dir=config/crd

verify: ## Fail if a generated file or go.mod is out of date.
	go mod tidy -diff
	hack/verify-generated.sh
