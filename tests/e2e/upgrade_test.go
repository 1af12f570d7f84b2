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
	"cagraft.dev/cagraft/tests/testcert"
)

func TestUpgradingFromEachRelease(t *testing.T) {
	t.Parallel()
	for commit, components := range map[string][]string{
		"849ad8d": {"self-signed"},          // v1alpha1, its status, and issued Secrets
		"16bb513": {"self-signed", "guard"}, // also marks, status.servers, and filled Secrets of charts
	} {
		t.Run(commit, func(t *testing.T) { upgradeFrom(t, commit, components) })
	}
}

func upgradeFrom(t *testing.T, commit string, components []string) {
	dir, guarded := t.TempDir(), slices.Contains(components, "guard")
	// Today's module versions are in the build cache, which saves minutes.
	shell(t, dir, `git -C "$FROM" archive "$COMMIT" | tar -x && cp "$FROM"/go.{mod,sum} . && go build -o released .
		mkdir overlay && echo "{resources: [../config/default], components: [$COMPONENTS]}" >overlay/kustomization.yaml`,
		"FROM="+kit.Root(), "COMMIT="+commit, "COMPONENTS=../config/components/"+strings.Join(components, ", ../config/components/"))
	s := onEmptyCluster(t, suite.Binary, func(cluster *kit.Cluster) {
		NewWithT(t).Expect(cluster.Kubectl(t.Context(), "", "apply", "--server-side", "-k", filepath.Join(dir, "overlay"))).NotTo(BeEmpty())
	})
	kubeconfig, err := s.Cluster.WriteKubeconfig(s.Account(kit.Namespace))
	s.Expect(err).NotTo(HaveOccurred())
	args := []string{"run", "--metrics-addr=0", "--health-addr=0"}
	if guarded {
		args = append(args, "--guard", kit.LoopbackOnly)
		s.Expect(s.Cluster.AwaitPolicies(s.Ctx)).To(Succeed())
		s.Deploy(s.Secret("tls", ""))
	}
	released, err := s.Cluster.Start(filepath.Join(dir, "released"), []string{"KUBECONFIG=" + kubeconfig, "RUNTIME_NAMESPACE=" + kit.Namespace}, args...)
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
	if guarded {
		s.AwaitGuarded()
		s.Expect(s.AwaitVerified(v1alpha1.CertificateTrustedReason).Status.Servers).To(HaveLen(1))
		s.Expect(secret).To(ContainSubstring("spare-tls.key"))
	}
	s.Expect(released.Stop()).To(Succeed())
	marks := s.Reduced(target.Validating).Marks
	s.Expect(marks != "").To(Equal(guarded))

	s.Kubectl(s.Render(kit.Namespace, components...), "apply", "--namespace="+kit.Namespace, "--server-side", "-f", "-")
	controller := runDeployment(s)
	s.AwaitVerified(v1alpha1.CertificateTrustedReason)
	s.Await("issuing", v1alpha1.VerifiedCondition, v1alpha1.CertificateTrustedReason)
	s.RequestReconcile()
	s.Consistently(controller.TargetWrites).Should(BeEmpty())
	controller.AwaitQuiet()
	s.Consistently(controller.Writes).Should(BeEmpty())

	after := s.AwaitReady("2 certificates").Status.Bundle
	s.Expect(after.PEM).To(Equal(before.PEM))
	before.Adopted[0].PEM = adopted.PEM() // it gains that from the slots
	before.Adopted[0].Servers = []string{s.DNSName() + ":1"}
	s.Expect(after.Adopted).To(Equal(before.Adopted))
	s.Expect(after.Certificates).To(ContainElement(And(
		HaveField("RetiredAt", before.Certificates[1].RetiredAt), HaveField("RemoveAt", before.Certificates[1].RemoveAt))))
	s.Expect(s.Get("issuing").Status.Bundle.PEM).To(Equal(issued.PEM))
	s.Expect(s.Kubectl("", "get", "secret", "tls", "-o", "yaml")).To(Equal(secret))
	s.Expect(s.Reduced(target.Validating).Marks).To(Equal(marks))
	s.AwaitBundle(kit.PEM(adopted, s.CA, next), target.Validating)
}
