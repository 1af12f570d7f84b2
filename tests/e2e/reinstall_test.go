//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestTheTableGoesWithAnUninstallAndWorksAgainAfterAReinstall(t *testing.T) {
	t.Parallel()
	s := onEmptyCluster(t, suite.Binary, func(cluster *kit.Cluster) { NewWithT(t).Expect(cluster.Install(t.Context())).To(Succeed()) })
	manifests := s.Render(kit.Namespace, "guard")
	// Without a controller manager, a namespace would never finish going.
	var removable []string
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if !strings.Contains(document, "\nkind: Namespace\n") && !strings.Contains(document, "name: cainjections.cagraft.dev") {
			removable = append(removable, document)
		}
	}
	s.Deploy(s.Source(s.CA.PEM()))
	for range 2 {
		s.Kubectl(manifests, "apply", "--namespace="+kit.Namespace, "--server-side", "--force-conflicts", "-f", "-")
		s.Kubectl("", "wait", "--for=condition=Established", "crd", "--all")
		s.Deploy(s.Target(target.Mutating), s.Injection())
		controller := runDeployment(s)
		s.SetDefaultEventuallyTimeout(90 * time.Second)
		s.Eventually(func(g Gomega) {
			u := s.Parse(s.Target(target.Validating))[0]
			g.Expect(s.Cluster.Create(s.Ctx, u, client.DryRunAll)).To(Succeed())
			g.Expect(target.BuiltIn.From(u)).To(HaveField("Slots", HaveEach(HaveField("Value()", HavePrefix(s.CA.PEM())))))
		}).Should(Succeed())
		s.AwaitGuarded()

		controller.Shutdown()
		s.Kubectl(kit.Docs(removable...), "delete", "--namespace="+kit.Namespace, "-f", "-")
		s.Expect(s.Check("-o=json").Stdout).To(ContainSubstring("cagraft is not installed"))
		s.Expect(s.Cluster.AwaitPolicies(s.Ctx)).To(Succeed())
		s.Deploy(s.Target(target.Validating))
		s.Expect(s.Values(target.Validating)).To(HaveEach(""))
		s.Delete(s.Target(target.Validating))
		// The second round must not pass on what the API server remembers of the first.
		s.CA = testcert.NewCA("after the reinstall")
		s.Deploy(s.Source(s.CA.PEM()))
	}
}
