//go:build e2e

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/testcert"
	"cagraft.dev/cagraft/tests/kit"
)

// releasedCommit is where v1alpha1, its status and the issued Secrets were first released.
const releasedCommit = "849ad8d"

func TestUpgradingFromTheReleasedBinary(t *testing.T) {
	dir := t.TempDir()
	// Today's module versions are in the build cache, which saves minutes.
	shell(t, dir, `git -C "$FROM" archive `+releasedCommit+` | tar -x && cp "$FROM"/go.{mod,sum} . && go build -o released .
		mkdir overlay && echo '{resources: [../config/default], components: [../config/components/self-signed]}' >overlay/kustomization.yaml`, "FROM="+kit.Root())
	s := onEmptyCluster(t, suite.Binary, func(cluster *kit.Cluster) {
		NewWithT(t).Expect(cluster.Kubectl(t.Context(), "", "apply", "--server-side", "-k", filepath.Join(dir, "overlay"))).NotTo(BeEmpty())
	})
	kubeconfig, err := s.Cluster.WriteKubeconfig(s.Account(kit.Namespace))
	s.Expect(err).NotTo(HaveOccurred())
	released, err := s.Cluster.Start(filepath.Join(dir, "released"), []string{"KUBECONFIG=" + kubeconfig, "RUNTIME_NAMESPACE=" + kit.Namespace},
		"run", "--metrics-addr=0", "--health-addr=0")
	s.Expect(err).NotTo(HaveOccurred())

	adopted, next, leaf := testcert.NewCA("adopted"), testcert.NewCA("next"), s.CA.Issue(s.DNSName()).PEM()
	only := func(kind *target.Kind) string { return "targets: [{service: widget-webhook, kind: " + kind.Name + "}]" }
	s.Create(s.Target(target.Validating))
	s.Overwrite(target.Validating, "cainjector", adopted.PEM())
	s.Deploy(s.Target(target.Mutating), s.TLSSecret("ca", s.CA.PEM(), leaf), s.Injection(only(target.Validating), "rotation: {overlap: 1h}"),
		s.CAInjection("issuing", "sources: [{selfSigned: {secretName: tls}}]\n"+only(target.Mutating)))
	s.AwaitReady()
	s.Deploy(s.TLSSecret("ca", next.PEM(), leaf))
	before := s.AwaitReady("2 certificates").Status.Bundle
	s.Expect(before).To(And(HaveField("Adopted", HaveLen(1)), HaveField("Certificates", ContainElement(HaveField("RetiredAt", Not(BeNil()))))))
	issued := s.Await("issuing", meta.ReadyCondition, meta.SucceededReason).Status.Bundle
	secret := s.Kubectl("", "get", "secret", "tls", "-o", "yaml")
	s.Expect(released.Stop()).To(Succeed())

	unchanged := func(controller *kit.Controller) {
		s.AwaitVerified(v1alpha1.CertificateTrustedReason)
		s.Await("issuing", v1alpha1.VerifiedCondition, v1alpha1.CertificateTrustedReason, "no permission")
		s.RequestReconcile()
		s.Consistently(controller.TargetWrites).Should(BeEmpty())
		controller.AwaitQuiet()
		s.Consistently(controller.Writes).Should(BeEmpty())

		after := s.AwaitReady("2 certificates").Status.Bundle
		s.Expect(after.PEM).To(Equal(before.PEM))
		s.Expect(after.Adopted).To(Equal(before.Adopted))
		s.Expect(after.Certificates).To(ContainElement(And(
			HaveField("RetiredAt", before.Certificates[1].RetiredAt), HaveField("RemoveAt", before.Certificates[1].RemoveAt))))
		s.Expect(s.Get("issuing").Status.Bundle.PEM).To(Equal(issued.PEM))
		s.Expect(s.Kubectl("", "get", "secret", "tls", "-o", "yaml")).To(Equal(secret))
		s.AwaitBundle(kit.PEM(adopted, s.CA, next), target.Validating)
		controller.Shutdown()
	}
	t.Log("under the old RBAC and the old CRD")
	unchanged(runDeployment(s))

	t.Log("and with the new CRD")
	s.Kubectl("", "apply", "--server-side", "-k", kit.Root("config", "crd"))
	unchanged(runDeployment(s))
}
