//go:build e2e

package e2e

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestADeployOfAnEmptyObjectKeepsItsKey(t *testing.T) {
	t.Parallel()
	for name, deployer := range deployers {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			commit := deployer(s)
			manifests := func(version string) string {
				metadata := "annotations: {version: " + version + "}"
				return kit.Docs(kit.WithMetadata(s.KeyTarget(target.ConfigMap, "trust"), metadata), kit.WithMetadata(s.KeyTarget(target.Secret, "trust"), metadata),
					s.Source(s.CA.PEM()), s.Injection("targets: [{kind: ConfigMap, name: trust}, {kind: Secret, name: trust}]"))
			}
			controller := s.Install("configmap-targets", "secret-targets").Run()
			commit(manifests("one"))
			s.AwaitReady("into 2 targets")
			controller.Shutdown()
			commit(manifests("two"))
			logged := len(kustomizeControllers.Get(s.Cluster).Log())
			commit(manifests("two"), s.ConfigMap("further", "a", "b"))
			for _, kind := range target.Keyed {
				s.Expect(s.Data(kind, "trust")).To(HaveKeyWithValue("ca.crt", s.CA.PEM()))
			}
			if name == "Kustomization" {
				s.Expect(strings.Count(kustomizeControllers.Get(s.Cluster).Log()[logged:], `/trust":"unchanged"`)).To(BeNumerically(">=", 2), "Flux sees no drift")
			}
		})
	}
}
