//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestMigrationFromTheRealCainjector(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Expect(s.Cluster.InstallCertManager(s.Ctx)).To(Succeed())
	peer, err := s.Cluster.StartCainjector(s.Cluster.Kubeconfig)
	s.Expect(err).NotTo(HaveOccurred())
	defer peer.Kill()
	webhook := s.ServeWebhook()
	s.Eventually(s.TryDeploy).WithArguments(s.Certificate("serving", "tls"), s.IssuedSecret("tls", "serving", s.CA.PEM())).Should(Succeed())

	t.Log("cainjector serves")
	annotation := "annotations: {" + target.InjectFromCertificate + ": " + s.Namespace + "/serving}"
	git := newRepo(s, "operator").
		push(kit.WithMetadata(s.Target(target.CRD), annotation), kit.WithMetadata(s.Webhooks(target.Validating, "a", "b"), annotation)).awaitReady()
	s.AwaitBundle(s.CA.PEM(), target.CRD, target.Validating)
	s.StoreWidgets("one")
	traffic := s.StartTraffic(webhook)
	git.push(s.CRD(""), s.Webhooks(target.Validating, "a")).awaitFailure(blocked)

	t.Log("migrate, and apply")
	migration := s.Cagraft(s.Cluster.Kubeconfig, "", "migrate")
	s.Expect(migration.Code).To(BeZero(), migration.Stderr)
	s.Run()
	newRepo(s, "trust").push(migration.Stdout).awaitReady()
	s.Await("serving", meta.ReadyCondition, meta.SucceededReason, "into 2 targets")
	s.Await("serving", v1alpha1.ContestedCondition, v1alpha1.InjectorRunningReason, kit.Cainjector, "1 more")

	t.Log("remove the annotations")
	commands := regexp.MustCompile(`kubectl (annotate .*)`).FindAllStringSubmatch(migration.Stderr, -1)
	s.Expect(commands).To(HaveLen(2))
	for _, command := range commands {
		s.Kubectl("", strings.Fields(command[1])...)
	}
	s.Await("serving", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)

	t.Log("the blocked upgrade passes")
	git.awaitReady()
	s.Expect(s.Values(target.Validating)).To(ConsistOf(s.CA.PEM()))
	s.Eventually(s.Widgets).WithArguments("v2").Should(ConsistOf("one"))
	s.Expect(traffic.Failures()).To(BeEmpty())
	s.Expect(peer.Done()).NotTo(BeClosed())
}
