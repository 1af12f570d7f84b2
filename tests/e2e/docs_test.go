//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// appliedElsewhere marks the examples that another test takes from the docs,
// and those for Argo CD, which no test runs.
var appliedElsewhere = []string{"kind: Alert\n", "alerts.notification", "# In the spec of the", "# values.yaml", "kind: OCIRepository", "name: argocd-cm"}

func TestEveryExampleInTheDocsApplies(t *testing.T) {
	t.Parallel()
	pages, err := kit.Pages()
	NewWithT(t).Expect(pages, err).NotTo(BeEmpty())
	for _, page := range pages {
		examples, err := kit.Examples(page)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		for _, example := range examples {
			if !slices.ContainsFunc(appliedElsewhere, func(marker string) bool { return strings.Contains(example, marker) }) {
				t.Run(filepath.Base(page), func(t *testing.T) { applyExample(suite.New(t), example) })
			}
		}
	}
}

func applyExample(s *kit.Scenario, example string) {
	apiVersion, _, _ := strings.Cut(example, "\n")
	switch apiVersion {
	case "apiVersion: cagraft.dev/v1alpha1":
		s.Deploy(s.Target(target.Validating), s.Secret("webhook-tls", s.CA.PEM()), s.ConfigMap("roots", "ca.pem", s.CA.PEM()))
		s.Install("self-signed", "configmap-targets").Run()
		s.Kubectl(example, "apply", "-f", "-")
		s.Await("widgets", meta.ReadyCondition, meta.SucceededReason, " 1 target")

	case "apiVersion: kustomize.toolkit.fluxcd.io/v1", "apiVersion: helm.toolkit.fluxcd.io/v2":
		s.Kubectl(strings.Replace(example, "namespace: flux-system", "namespace: "+s.Namespace, 1), "apply", "-f", "-")

	case "# apps/widgets/widgets.yaml":
		// No pod runs here. The test on a real cluster goes on from this.
		s.Install("self-signed").Run()
		names := strings.NewReplacer("widget-system", s.Namespace, "{name: widgets}", "{name: widgets, labels: {app: "+s.Name+"}}")
		s.Delete(s.Service())
		newRepo(s, "widgets").push(names.Replace(example)).awaitReady()
		s.Await("widgets", meta.ReadyCondition, meta.SucceededReason, " 1 target")
		s.Await("widgets", v1alpha1.VerifiedCondition, v1alpha1.NoServerReason)
	case "apiVersion: kustomize.config.k8s.io/v1beta1":
		manifests := s.Overlay(strings.Replace(example, "widget-system", s.Namespace, 1))
		s.Expect(manifests).To(ContainSubstring("image: registry.example.com/platform/cagraft:v0.1.0"))
		args := []string{"apply", "--force-conflicts", "--server-side", "-f", "-"}
		if strings.Contains(example, "nameSuffix") {
			// A further installation shares no object with the first.
			args = []string{"create", "-f", "-"}
		}
		// A dry run, since it would replace the roles of the other tests.
		_, err := s.Cluster.Kubectl(s.Ctx, manifests, append(args, "--dry-run=server")...)
		s.Expect(err).NotTo(HaveOccurred())

	default:
		s.T.Fatalf("no test applies this example:\n%s", example)
	}
}
