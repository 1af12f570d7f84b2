package check

import (
	"cmp"

	"github.com/fluxcd/pkg/ssa/normalize"

	"cagraft.dev/cagraft/internal/cli/manifest"
	"cagraft.dev/cagraft/internal/ownership"
)

// asDeployed returns a manifest as its deployer sends it. kustomize-controller takes it through the Go
// type of its kind first, which drops unknown fields, and an empty caBundle from a webhook.
func asDeployed(m manifest.Target, deployer string) manifest.Target {
	u := m.Object.DeepCopy()
	// What does not normalise is left for the API server to judge.
	if deployer != ownership.KustomizeManager || normalize.Unstructured(u) != nil {
		return m
	}
	t, err := m.Kind.From(u)
	if err != nil {
		return m
	}
	return manifest.Target{Target: t, Object: u}
}

// likelyDeployer is for a manifest that is not tried on a cluster.
func (r *run) likelyDeployer(m manifest.Target) string {
	fromChart := m.Labels["app.kubernetes.io/managed-by"] == "Helm" || m.Labels["helm.sh/chart"] != ""
	if fromChart {
		return cmp.Or(r.Deployer, ownership.HelmReleaseManager)
	}
	return cmp.Or(r.Deployer, m.Origin().Manager(), ownership.KustomizeManager)
}
