// Package guard tests the admission policies, and the controller with --guard.
package guard

import (
	"context"
	"os"
	"strings"
	"testing"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

var (
	suite kit.Suite
	// policies fail closed here, or an error in an expression would go unseen.
	// The end-to-end tests run them as they are shipped.
	policies string
)

func TestMain(m *testing.M) {
	os.Exit(suite.Main(m, nil, func(ctx context.Context, cluster *kit.Cluster) error {
		if !cluster.HasPolicies() {
			return nil
		}
		// The first cluster is set up before any test runs.
		if policies == "" {
			shipped, err := cluster.Policies(ctx, "guard")
			if err != nil {
				return err
			}
			policies = strings.ReplaceAll(shipped, "failurePolicy: Ignore", "failurePolicy: Fail")
		}
		return cluster.ChangePolicies(ctx, "apply", policies)
	}))
}

func newScenario(t *testing.T) *kit.Scenario {
	t.Helper()
	suite.NeedPolicies(t)
	return suite.New(t)
}

// guarded deploys manifests with a source and a CAInjection, and returns once they are guarded.
func guarded(s *kit.Scenario, manifests string, injection ...string) *kit.Controller {
	s.T.Helper()
	s.Deploy(manifests, s.Source(s.CA.PEM()), s.Injection(injection...))
	controller := s.Run("--guard")
	s.AwaitGuarded()
	return controller
}

// guardedAtAnySize is guarded for a bundle that is larger than a tenant's share of the table.
func guardedAtAnySize(s *kit.Scenario, manifests string) *kit.Controller {
	s.T.Helper()
	s.Deploy(manifests, s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run("--guard", "--trusted-namespaces="+s.Namespace)
	s.AwaitGuarded()
	return controller
}

// guardedSlots names those whose mark has the guard keep them.
func guardedSlots(s *kit.Scenario, kind *target.Kind) func() []string {
	return func() (names []string) {
		for _, slot := range s.Slots(kind) {
			if slot.Guarded() {
				names = append(names, slot.Name)
			}
		}
		return names
	}
}

func marks(s *kit.Scenario, kind *target.Kind) string {
	return s.Live(kind).GetAnnotations()[v1alpha1.InjectedByAnnotation]
}

// marksOf is for polling. Gomega would pass a Gomega of its own for a first parameter that is one.
func marksOf(s *kit.Scenario, kind *target.Kind) func() string {
	return func() string { return marks(s, kind) }
}
