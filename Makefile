VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -s -w -X cagraft.dev/cagraft/internal/cli.version=$(VERSION)
GOLANGCI_LINT ?= $$(hack/conda.sh lint golangci-lint=2.12.2)/golangci-lint
K8S_VERSIONS ?= 1.21.2 1.22.4 1.25.3 1.29.4 1.30.3 1.31.4 1.34.3 1.36.3
# The longest packages come first, so that the others run beside them.
CLUSTER_TESTS := ./tests/integration ./tests/resilience ./tests/guard
# Each test that runs has a cluster to itself, and mostly waits for that.
PARALLEL ?= -p 2 -parallel 3
FUZZTIME ?= 1m

# Every target builds with these, so that no library is compiled twice but for the race detector.
export CGO_ENABLED := 0
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false)
export GOGC ?= 400

BUILD := $(CURDIR)/hack/build.sh
GO_BUILD := $(BUILD) cagraft -ldflags '$(LDFLAGS)'
GO_TEST := CAGRAFT_BINARY=$(CURDIR)/bin/cagraft hack/test.sh
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
# The name in config/default, which belongs to no registry.
NO_IMAGE := registry.invalid/cagraft:unset
DIST ?= dist
TARBALL ?= $(DIST)/cagraft-image.tar
IMAGE_ARCHS = $(if $(IMAGE),amd64 arm64,$(shell go env GOARCH))
KUBECTL ?= $$(command -v kubectl || echo $$(hack/control-plane.sh)/kubectl)
OTHER_MODULES := tests/peer hack/image

.PHONY: help build control-plane image webhook-image publish test-alerts manifests dist bench test-image demo test test-long test-cluster test-versions test-no-apply test-notifications e2e-programs e2e e2e-unguarded soak fuzz lint generate verify

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-19s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/cagraft.
	$(GO_BUILD) -o bin/cagraft .

control-plane:
	@hack/control-plane.sh >/dev/null

# Go knows better than make when a binary is out of date.
bin/%/cagraft: FORCE
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(GO_BUILD) -o $@ .
FORCE:

image: $(IMAGE_ARCHS:%=bin/linux-%/cagraft) ## Push an image to IMAGE=registry/repository:tag, or else write TARBALL.
	@mkdir -p '$(dir $(TARBALL))'
	go -C hack/image run . -name '$(or $(IMAGE),$(NO_IMAGE))' -version '$(VERSION)' $(if $(IMAGE),,-tarball '$(abspath $(TARBALL))') \
		$(IMAGE_FLAGS) $(foreach arch,$(IMAGE_ARCHS),'$(arch)=$(CURDIR)/bin/linux-$(arch)/cagraft')

webhook-image: ## Push the sample webhook of the docs to IMAGE=registry/repository:tag.
	$(if $(IMAGE),,$(error Give the image, as in IMAGE=registry.example.com/platform/webhook:v0.1.0))
	for arch in $(IMAGE_ARCHS); do GOOS=linux GOARCH=$$arch $(BUILD) 'the webhook' -ldflags '-s -w' -o bin/linux-$$arch/webhook ./tests/cluster/webhook || exit; done
	go -C hack/image run . -name '$(IMAGE)' -version '$(VERSION)' $(foreach arch,$(IMAGE_ARCHS),'$(arch)=$(CURDIR)/bin/linux-$(arch)/webhook')

publish: ## Push the image, the chart and the Flux artifact to REGISTRY=registry/path, as VERSION=v1.2.3.
	$(if $(REGISTRY),,$(error Give the registry, and perhaps a path in it, as in REGISTRY=registry.example.com/platform))
	@echo '$(VERSION)' | grep -Eqx 'v?(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){2}(-[0-9A-Za-z.-]+)?' || \
		{ echo 'A chart needs a semantic version, and $(VERSION) is none. Give one, as in VERSION=v0.1.0.' >&2; exit 1; }
	@$(MAKE) --no-print-directory image IMAGE='$(patsubst oci://%,%,$(REGISTRY:%/=%))/cagraft:$(VERSION)' IMAGE_FLAGS='-config $(CURDIR)/config'

manifests: ## Print config/default, or with GUARD=1 config/guarded, with IMAGE as its image.
	@rendered=$$("$(KUBECTL)" kustomize config/$(if $(GUARD),guarded,default)) && printf '%s\n' "$$rendered" | sed 's|$(NO_IMAGE)|$(or $(IMAGE),$(NO_IMAGE))|'

dist: $(PLATFORMS:%=bin/%/cagraft) ## Write the binaries, manifests and checksums of a release into dist/.
	@mkdir -p '$(DIST)'
	$(MAKE) -s --no-print-directory manifests GUARD= >'$(DIST)/install.yaml'
	$(MAKE) -s --no-print-directory manifests GUARD=1 >'$(DIST)/install-guarded.yaml'
	hack/dist.sh '$(DIST)' '$(VERSION)' $(PLATFORMS)

demo: control-plane build ## Show cagraft on a local API server. KEEP=1 leaves it running.
	@$(BUILD) 'the demo' -o bin/demo ./tests/demo
	@bin/demo $(if $(KEEP),-keep)

test: control-plane build ## Run the unit tests, and those on a real API server.
	$(GO_TEST) $(PARALLEL) -timeout 20m $(CLUSTER_TESTS) ./... $(TESTFLAGS)

test-long: control-plane ## Run those and the long ones, with the race detector. Needs a C compiler.
	CGO_ENABLED=1 $(GO_BUILD) -race -o bin/cagraft-race .
	CGO_ENABLED=1 CAGRAFT_BINARY=$(CURDIR)/bin/cagraft-race \
		hack/test.sh -race -tags long -p 2 -parallel 2 -timeout 45m $(CLUSTER_TESTS) ./... $(TESTFLAGS)

test-versions: test-no-apply ## Run the integration tests on each Kubernetes version. Needs micromamba.
	for version in $(K8S_VERSIONS); do \
		echo "Kubernetes $$version"; \
		KUBEBUILDER_ASSETS= K8S_VERSION=$$version hack/control-plane.sh >/dev/null && \
		KUBEBUILDER_ASSETS= K8S_VERSION=$$version $(GO_TEST) $(PARALLEL) -tags long -timeout 30m $(CLUSTER_TESTS) ./tests/size || exit; \
	done

test-cluster: ## Test the image on the cluster CONTEXT=name, with LOAD='kind load image-archive' or REGISTRY=registry/path.
	@hack/test-cluster.sh

test-no-apply: build ## Test on Kubernetes 1.22.4 with server-side apply turned off. Needs micromamba.
	KUBEBUILDER_ASSETS= K8S_VERSION=1.22.4 $(GO_TEST) -tags e2e ./tests/noapply

test-image: ## Build the image for both architectures, and as a tarball, and run it. Needs Linux.
	go -C hack/image test -count=1 -timeout 30m .

bench: control-plane build bin/cainjector bin/kube-controller-manager ## Measure cagraft beside cainjector. WRITE=1 updates the docs. Needs Linux.
	@$(BUILD) 'the benchmark' -o bin/bench ./tests/bench
	GOGC=100 bin/bench $(if $(WRITE),-write) $(BENCHFLAGS)

soak: control-plane build ## Race 1,000 upgrades against source changes, in each write mode and with the guard.
	$(GO_TEST) -tags e2e -timeout 30m -v ./tests/soak $(TESTFLAGS)

fuzz: ## Fuzz the bundle parser and the managedFields editor.
	go test ./internal/bundle -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME) -fuzzminimizetime 20x
	go test ./internal/ssa -run '^$$' -fuzz FuzzEviction -fuzztime $(FUZZTIME) -fuzzminimizetime 20x

e2e-programs: build bin/kustomize-controller bin/helm-controller
	@hack/conda.sh helm kubernetes-helm=4.2.0 >/dev/null

e2e: control-plane e2e-programs bin/cainjector bin/crane ## Run the tests under the real Flux, Helm and cainjector. Needs micromamba.
	@hack/conda.sh flux flux=2.8.8 >/dev/null
	$(GO_TEST) -tags e2e -parallel 3 -timeout 45m ./tests/e2e $(TESTFLAGS)

e2e-unguarded: e2e-programs ## Run the life of a slot on Kubernetes 1.34, which has no guard. Needs micromamba.
	KUBEBUILDER_ASSETS= K8S_VERSION=1.34.3 hack/control-plane.sh >/dev/null
	KUBEBUILDER_ASSETS= K8S_VERSION=1.34.3 $(GO_TEST) -tags e2e -parallel 3 -timeout 20m ./tests/e2e -run TestTheLifeOfASlot $(TESTFLAGS)

test-alerts: ## Test the alert rules with promtool, which it fetches on Debian and Ubuntu.
	hack/promtool.sh test rules tests/alerts/*.yaml

test-notifications: control-plane build bin/notification-controller ## Send events through the real notification-controller.
	$(GO_TEST) -tags e2e ./tests/notifications

bin/%-controller: tests/e2e/tools/go.mod
	cd tests/e2e/tools && $(BUILD) $*-controller -o $(CURDIR)/$@ github.com/fluxcd/$*-controller

bin/kube-controller-manager: hack/kubernetes/1.37/go.mod
	cd hack/kubernetes/1.37 && $(BUILD) kube-controller-manager -o $(CURDIR)/$@ \
		-ldflags "-X k8s.io/component-base/version.gitVersion=$$(go list -m -f '{{.Version}}' k8s.io/kubernetes)" k8s.io/kubernetes/cmd/kube-controller-manager

bin/crane: hack/image/go.mod
	cd hack/image && $(BUILD) crane -o $(CURDIR)/$@ github.com/google/go-containerregistry/cmd/crane

bin/cainjector: tests/peer/go.mod tests/peer/main.go
	cd tests/peer && $(BUILD) cainjector -o $(CURDIR)/$@ .

# A cache shared with another checkout replays that checkout's paths, which the exclusions do not match.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: ## Run go vet, golangci-lint and actionlint. Needs micromamba.
	go vet -tags e2e,long,cluster ./...
	lint=$(GOLANGCI_LINT) && "$$lint" run && for module in $(OTHER_MODULES); do (cd $$module && "$$lint" run) || exit; done
	"$$(hack/conda.sh actionlint actionlint)/actionlint" .github/workflows/*.yaml

generate: ## Write the CRD, the roles, the deep-copy code, the guard's policies and the chart's copies.
	go tool controller-gen object crd paths=./api/... output:crd:dir=config/crd
	go tool controller-gen rbac:roleName=cagraft paths='{./controllers/...,./internal/...}' output:rbac:dir=config/rbac
	cp config/crd/cagraft.dev_*.yaml config/components/self-signed/secrets.yaml config/monitoring/alerts.yaml \
		config/rbac/role.yaml config/rbac/installed.yaml config/rbac/leader_election.yaml config/rbac/users.yaml config/chart/files/
	for component in conversion-check least-privilege; do cp config/components/$$component/policy.yaml config/chart/files/$$component.yaml || exit; done
	for policy in keep fill; do hack/expand-policy.sh internal/guard/policies/$$policy.yaml >config/components/guard/$$policy.yaml || exit; done
	for component in admission-policy guard; do \
		mkdir -p config/chart/files/$$component && \
		cp $$(grep -l '^kind: MutatingAdmissionPolicy$$' config/components/$$component/*) config/chart/files/$$component/ || exit; \
	done

verify: ## Fail if a generated file or go.mod is out of date.
	go mod tidy -diff
	hack/verify-generated.sh
