//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// stalledByOurClaim returns a HelmRelease whose upgrade has met the claim of a controller that then crashed.
func stalledByOurClaim(s *kit.Scenario) *repo {
	release := newRelease(s, actions(true, noWait)).publish(s.Target(target.CRD)).awaitReady()
	s.DeployAs("cagraft", s.Injected(target.CRD, s.CA.PEM()))
	release.publish(s.CRD("")).awaitFailure(blocked)
	return release.awaitStalled()
}

func TestAHelmReleaseThatMetOurOwnClaim(t *testing.T) {
	t.Parallel()
	t.Run("is woken when that is swept", func(t *testing.T) {
		s := suite.New(t)
		release := stalledByOurClaim(s)
		s.Run()
		release.awaitReady()
	})
	t.Run("passes after the documented reset", func(t *testing.T) {
		s := suite.New(t)
		release := stalledByOurClaim(s)
		s.Kubectl("", "patch", "crd", s.Ref(target.CRD).Name, "--type=json", "-p",
			fmt.Sprintf(`[{"op": "remove", "path": "/metadata/managedFields/%d"}]`, slices.Index(s.Managers(target.CRD), "cagraft")))
		shell(t, t.TempDir(), `"$FLUX" reconcile helmrelease widgets -n `+s.Namespace+" --reset --timeout=1m",
			"FLUX="+kit.Root("bin", "flux", "bin", "flux"), "KUBECONFIG="+s.Cluster.Kubeconfig)
		release.awaitReady()
	})
}

func fromKustomization(manifest string) string {
	return strings.Replace(manifest, "labels: {", "labels: {kustomize.toolkit.fluxcd.io/name: a, kustomize.toolkit.fluxcd.io/namespace: a, ", 1)
}

func TestAPlaceholderIsPatchedOut(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	controller := s.Run()
	app := s.WithBundle("\n")
	git := newRepo(s, "operator").push(app.Webhooks(target.Validating, "a"), app.Target(target.CRD), s.Source(s.CA.PEM()), s.Injection()).awaitReady()
	s.AwaitReady("into 2 targets")

	git.reconcile().awaitReady()
	contested := conditions.Get(s.Await("main", v1alpha1.ContestedCondition, v1alpha1.PlaceholderReason, "Kustomization "+s.Namespace+"/operator"), v1alpha1.ContestedCondition)
	s.Expect(contested.Message).To(And(HavePrefix(target.Validating.Name), Not(ContainSubstring("more"))), "Flux strips an invalid one from a CRD")

	git.configure(withoutPlaceholders(s, fromKustomization(app.Webhooks(target.Validating, "a")), fromKustomization(app.Target(target.CRD))))
	git.awaitReady()
	s.AwaitBundle(s.CA.PEM(), target.Validating, target.CRD)
	s.RequestReconcile()
	s.AwaitNo(v1alpha1.ContestedCondition)
	controller.AwaitQuiet()
	git.reconcile().awaitReady()
	s.Consistently(controller.Writes).Should(BeEmpty())

	t.Log("kubectl cannot put the placeholder over a CRD's bundle")
	s.Expect(s.TryDeploy(app.Target(target.CRD))).To(MatchError(ContainSubstring(kit.Quoted("unable to load root certificates: unable to parse bytes as PEM block"))))
}

func TestIgnoringABundleGoesWrong(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	other := testcert.NewCA("other")
	only := func(hook string) string {
		return "targets: [{service: widget-webhook, webhooks: [" + kit.Hook(hook) + "]}]"
	}
	s.Deploy(s.Source(s.CA.PEM()), s.Injection(only("a")), s.Secret("other", other.PEM()), s.CAInjection("other", "sources: [{secret: {name: other}}]\nrotation: {overlap: 0s}\n"+only("b")))
	app := s.WithBundle("\n")
	git := newRepo(s, "operator", "ignore: [{paths: [/webhooks/0/clientConfig/caBundle, /webhooks/1/clientConfig/caBundle], target: {kind: ValidatingWebhookConfiguration}}]").
		push(app.Webhooks(target.Validating, "a", "b")).awaitReady()
	inject := func() {
		controller := s.Run()
		s.Eventually(s.Values).WithArguments(target.Validating).Should(ConsistOf(s.CA.PEM(), other.PEM()))
		controller.Shutdown()
	}
	inject()

	git.push(app.Webhooks(target.Validating, "b", "a")).awaitReady()
	s.Expect(s.Slots(target.Validating)[0].Name).To(Equal(kit.Hook("b")))
	s.Expect(s.Values(target.Validating)).To(Equal([]string{s.CA.PEM(), other.PEM()}), "each has the other's bundle")

	git.push(app.Webhooks(target.Validating, "b")).awaitFailure(kit.Quoted("doc is missing path"))

	t.Log("the remedy is a manifest without the field")
	git.configure()
	git.push(s.Webhooks(target.Validating, "b")).awaitReady()
	s.Run()
	s.AwaitBundle(other.PEM(), target.Validating)
}
