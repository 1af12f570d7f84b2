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
	"cagraft.dev/cagraft/tests/testtarget"
)

func TestUpgradingFromEachRelease(t *testing.T) {
	t.Parallel()
	for commit, components := range map[string][]string{
		"849ad8d": {"self-signed"},          // v1alpha1, its status, and issued Secrets
		"16bb513": {"self-signed", "guard"}, // also marks, status.servers, and filled Secrets of charts
		"c883811": {"self-signed", "guard"}, // also both InjectionTables, and cagraft.dev/overridden
	} {
		t.Run(commit, func(t *testing.T) { upgradeFrom(t, commit, components) })
	}
}

// runRelease installs and starts what a commit has released, on a cluster of its own.
func runRelease(t *testing.T, commit string, components []string) (*kit.Scenario, *kit.Process) {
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
	if commit != "849ad8d" {
		args = append(args, kit.LoopbackOnly) // the first has no probes
	}
	if guarded {
		args = append(args, "--guard")
		s.Expect(s.Cluster.AwaitPolicies(s.Ctx)).To(Succeed())
	}
	released, err := s.Cluster.Start(filepath.Join(dir, "released"), []string{"KUBECONFIG=" + kubeconfig, "RUNTIME_NAMESPACE=" + kit.Namespace}, args...)
	s.Expect(err).NotTo(HaveOccurred())
	return s, released
}

func upgradeInPlace(s *kit.Scenario, components []string) *kit.Controller {
	s.Kubectl(s.Render(kit.Namespace, components...), "apply", "--namespace="+kit.Namespace, "--server-side", "-f", "-")
	return runDeployment(s)
}

func upgradeFrom(t *testing.T, commit string, components []string) {
	s, released := runRelease(t, commit, components)
	guarded := slices.Contains(components, "guard")
	if guarded {
		s.Deploy(s.Secret("tls", ""))
	}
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
	s.Expect(s.Slots(target.Validating)).To(HaveEach(HaveField("Guarded()", guarded)))

	controller := upgradeInPlace(s, components)
	s.AwaitVerified(v1alpha1.CertificateTrustedReason)
	s.Await("issuing", v1alpha1.VerifiedCondition, v1alpha1.CertificateTrustedReason)
	if guarded {
		// The API server takes a moment to load the new policies.
		s.AwaitGuarded()
		s.Await("issuing", v1alpha1.GuardedCondition, v1alpha1.PolicyInEffectReason)
	}
	s.RequestReconcile()
	s.Consistently(controller.Requests).WithArguments(kit.Request.IsInjection).Should(BeEmpty())
	controller.AwaitQuiet()
	s.Consistently(controller.Writes).Should(BeEmpty())

	after := s.AwaitReady("2 certificates").Status.Bundle
	s.Expect(after.PEM).To(Equal(before.PEM))
	before.Adopted[0].PEM = adopted.PEM() // it gains that from the slots

	s.Expect(after.Adopted).To(Equal(before.Adopted))
	s.Expect(after.Certificates).To(ContainElement(And(
		HaveField("RetiredAt", before.Certificates[1].RetiredAt), HaveField("RemoveAt", before.Certificates[1].RemoveAt))))
	s.Expect(s.Get("issuing").Status.Bundle.PEM).To(Equal(issued.PEM))
	s.Expect(s.Kubectl("", "get", "secret", "tls", "-o", "yaml")).To(Equal(secret))
	s.Expect(s.Slots(target.Validating)).To(HaveEach(And(HaveField("Guarded()", guarded), HaveField("Mark.Bundle", Not(BeEmpty())), HaveField("Intact()", true))))
	s.AwaitBundle(kit.PEM(adopted, s.CA, next), target.Validating)
}

func TestTheLedgerBecomesMarksUnderTraffic(t *testing.T) {
	t.Parallel()
	for name, components := range map[string][]string{"guarded": {"guard"}, "unguarded": {"least-privilege"}} {
		t.Run(name, func(t *testing.T) {
			s, released := runRelease(t, "c883811", components)
			webhook, idle, own, operators := s.ServeWebhook(), s.Part(1), testcert.NewCA("own"), testcert.NewCA("operator's").PEM()
			webhook.ServeAtURL(s.Cluster.PublicCA.Issue().TLS())
			// Nothing calls the webhooks of idle. Each has a record of another kind.
			idleHooks := func(stray, atURL string) string {
				return idle.Header(target.Validating) + "webhooks:\n" + idle.Webhook("released", s.ViaService("/admit")) + idle.Webhook("stray", stray) +
					idle.Webhook("url", atURL) + idle.Webhook("operator", s.WithService("operator").ViaService("/admit"))
			}
			selecting := func(hooks ...string) string {
				return s.Injection("targets: [{service: widget-webhook, name: '*.example.com'}, {service: widget-webhook, name: " + s.Name + "}, " +
					"{service: widget-webhook, name: " + idle.Name + ", webhooks: [" + strings.Join(hooks, ", ") + "]}]")
			}
			s.Deploy(s.Targets(), s.WithBundle(own.PEM()).Target(target.Mutating), idleHooks(s.ViaService("/admit"), s.ViaService("/admit")), s.Source(s.CA.PEM()),
				selecting(kit.Hook("released"), kit.Hook("stray"), kit.Hook("url")), s.CAInjection("keep", "targets: [{service: operator}]"))
			s.AwaitReady("into 5 targets")
			setOperators := func(value string) {
				s.Kubectl("", "patch", "validatingwebhookconfiguration", idle.Name, "--type=json", "--field-manager=cagraft", "-p",
					`[{"op": "add", "path": "/webhooks/3/clientConfig/caBundle", "value": "`+testtarget.Encode(value)+`"}]`)
			}
			setOperators(operators)
			s.Deploy(selecting(kit.Hook("stray"), kit.Hook("url")))
			s.Eventually(s.Cluster.Kubectl).WithArguments(s.Ctx, "", "get", "injectiontable", kit.Namespace+".ledger", "-o", "yaml").
				Should(And(ContainSubstring("parted: true"), ContainSubstring(testtarget.Encode(operators))))
			s.Expect(s.Live(target.Mutating).GetAnnotations()).To(HaveKey(v1alpha1.OverriddenAnnotation))
			traffic := s.StartTrafficToAllKinds(webhook)
			s.Expect(released.Stop()).To(Succeed())
			s.Deploy(idleHooks(s.WithService("renamed").ViaService("/admit"), s.ViaURL("/admit")))
			setOperators("")

			upgradeInPlace(s, components)
			s.Eventually(s.Cluster.Kubectl).WithArguments(s.Ctx, "", "get", "injectiontables", "-o", "name").Should(Equal("injectiontable.cagraft.dev/" + kit.Namespace))
			s.AwaitReady("1 slot that moved to Service", kit.Hook("stray"))
			s.Eventually(s.For(idle).Values).WithArguments(target.Validating).Should(Equal([]string{s.CA.PEM(), s.CA.PEM(), "", operators}))
			s.Expect(s.For(idle).Slots(target.Validating)[0].Mark.State).To(Equal(target.Released))
			s.Delete(s.Injection())
			s.AwaitBundle(kit.PEM(s.CA, own), target.Mutating)
			s.Expect(traffic.Failures()).To(BeEmpty())
		})
	}
}
