//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestTheRemedyForAccessDeniedOutlastsFlux(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Run()
	git := newRepo(s, "operator").push(s.Header(target.Validating)+"webhooks:\n"+s.Webhook("a", s.ViaURL("/admit")),
		s.Source(s.CA.PEM()), s.Injection(byName(s.App, target.Validating))).awaitReady()
	command := kit.Command(s.AwaitFailure(v1alpha1.AccessDeniedReason).Status.Targets[0].Message)

	s.Kubectl("", slices.DeleteFunc(slices.Clone(command), func(arg string) bool { return arg == target.KeptByFlux })...)
	s.AwaitReady()
	git.reconcile().awaitReady()
	s.AwaitFailure(v1alpha1.AccessDeniedReason)

	s.Kubectl("", command...)
	git.reconcile().awaitReady()
	s.RequestReconcile()
	s.AwaitReady()
}

// runDocumented runs the one kubectl line of a page that has the marker, on the scenario's objects.
func runDocumented(s *kit.Scenario, page, marker string) {
	s.T.Helper()
	runMatch(s, page, `(?m)^kubectl .*`+regexp.QuoteMeta(marker)+`.*`)
}

func runMatch(s *kit.Scenario, page, pattern string) {
	s.T.Helper()
	content, err := os.ReadFile(kit.Root("docs", page))
	lines := regexp.MustCompile(pattern).FindAllString(string(content), -1)
	s.Expect(lines, err).To(HaveLen(1))
	names := strings.NewReplacer("kubectl ", "kubectl -n "+s.Namespace+" ", "cainj/widgets", "cainj/main", " widgets ", " "+s.Name+" ")
	shell(s.T, s.T.TempDir(), names.Replace(lines[0]), "PATH="+s.Cluster.Tool("")+":"+os.Getenv("PATH"), "KUBECONFIG="+s.Cluster.Kubeconfig)
}

func TestTheDocumentedCommandsOutlastFlux(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.UsePolicies("guard")
	controller := s.Run("--guard")
	git := newRepo(s, "operator").push(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection()).awaitReady()
	s.AwaitGuarded()

	runMatch(s, "guides/how-to.md", `now=.*\n(kubectl .*\n)+`)
	runDocumented(s, "guides/how-to.md", `requestedAt="$(date`)
	git.reconcile().awaitReady()
	s.Eventually(func() string { return s.Get("main").Status.LastHandledReconcileAt }).Should(And(
		Not(BeEmpty()), Equal(s.Get("main").Annotations[meta.ReconcileRequestAnnotation])))

	controller.Kill()
	runDocumented(s, "concepts/guard.md", v1alpha1.InjectedByAnnotation+"-")
	git.reconcile().awaitReady()
	s.Expect(s.Live(target.Validating).GetAnnotations()).NotTo(HaveKey(v1alpha1.InjectedByAnnotation))

	s.Run("--guard")
	runDocumented(s, "guides/how-to.md", "suspend")
	git.reconcile().awaitReady()
	s.Await("main", meta.ReadyCondition, meta.SuspendedReason)
}

func TestAMigrationFollowsTheNextRelease(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Run()
	first := kit.Docs(kit.WithMetadata(s.Part(1).Target(target.CRD), s.InjectorAnnotation()), kit.WithMetadata(s.Target(target.Validating), s.InjectorAnnotation()))
	migration := s.Cagraft("", first, "migrate", "-f", "-")
	s.Expect(migration.Code).To(BeZero(), migration.Stderr)
	trust := kit.Docs(s.SharedSecret("ca", s.CA.PEM()), migration.Stdout)
	git := newRepo(s, "operator", "wait: true").push(first, trust).awaitReady()

	git.push(s.Part(1).Target(target.CRD), s.Part(2).Target(target.CRD), trust).awaitReady()

	s.For(s.Part(2)).AwaitBundle(s.CA.PEM(), target.CRD)
	s.Await("ca", meta.ReadyCondition, meta.SucceededReason, "into 2 targets")
}
