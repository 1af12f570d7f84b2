//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// underTheGuard has a deployer write each placeholder into each kind, with the
// controller up and down, while requests go through all of them.
func underTheGuard(s *kit.Scenario, deploy func(manifests string)) {
	s.UsePolicies("guard")
	webhook := s.ServeWebhook()
	deploy(s.For(s.WithBundle("\n")).Targets())
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run("--guard")
	s.AwaitGuarded()
	traffic, generations := s.StartTrafficToAllKinds(webhook), s.Generations()
	controller.AwaitQuiet()

	for _, stop := range []func(){controller.Kill, func() {}} {
		for _, placeholder := range kit.Placeholders() {
			deploy(s.For(s.WithBundle(placeholder)).Targets())
		}
		deploy(s.Targets())
		stop()
	}
	s.Expect(s.Generations()).To(Equal(generations))
	s.Expect(controller.Writes()).To(BeEmpty())

	deploy(kit.Docs(s.Target(target.CRD), s.Target(target.APIService), s.Webhooks(target.Mutating, "b"), s.WithBundle("\n").Webhooks(target.Validating, "a", "new")))
	s.Expect(traffic.Failures()).To(BeEmpty())
	s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
}

func TestTheGuardUnderFlux(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	git := newRepo(s, "operator")
	deploys := 0
	underTheGuard(s, func(manifests string) {
		git.push(manifests).awaitReady()
		// The first one comes before the bundles.
		deploys++
		logged := len(kustomizeControllers.Get(s.Cluster).Log())
		git.reconcile().awaitReady()
		if deploys > 1 {
			s.Expect(kustomizeControllers.Get(s.Cluster).Log()[logged:]).To(And(ContainSubstring("unchanged"), Not(ContainSubstring("configured"))), "Flux sees no drift")
		}
	})
}

func TestTheGuardUnderHelm(t *testing.T) {
	t.Parallel()
	for _, side := range []string{"--server-side=true", "--server-side=false"} {
		t.Run(side, func(t *testing.T) {
			s := suite.New(t)
			release := chart(s, side)
			underTheGuard(s, func(manifests string) { s.Expect(release(manifests)).To(Succeed()) })
		})
	}
}

func TestPlainPatchesThatRemoveAPlaceholderBreakTheNextUpgrade(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	placeholder := s.WithBundle("\n")
	patches := fmt.Sprintf(`patches:
  - patch: '{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %s}, webhooks: [{name: %s, clientConfig: {caBundle: null}}]}'
  - {target: {kind: CustomResourceDefinition}, patch: '[{"op": "remove", "path": "/spec/conversion/webhook/clientConfig/caBundle"}]'}`, s.Name, kit.Hook("a"))
	git := newRepo(s, "operator", patches).push(placeholder.Target(target.CRD), placeholder.Webhooks(target.Validating, "a", "b")).awaitReady()

	git.push(s.Target(target.CRD), placeholder.Webhooks(target.Validating, "a", "b")).awaitFailure(kit.Quoted("Unable to remove nonexistent key: caBundle"))
	git.push(placeholder.Target(target.CRD), placeholder.Webhooks(target.Validating, "b")).awaitFailure("sideEffects: Required value")
}
