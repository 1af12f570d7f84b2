package ssa_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestAWriteWhoseReplyIsMissedIsReleased(t *testing.T) {
	g, app := NewWithT(t), kit.App{Namespace: "default", Name: "app"}
	cluster, err := kit.StartCluster(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(cluster.Stop()).To(Succeed()) }()
	g.Expect(cluster.Deploy(t.Context(), kit.Deployer, app.Webhooks(target.Validating, "a"))).To(Succeed())
	live := func() *target.Target {
		live, err := target.Get(t.Context(), cluster, app.Ref(target.Validating))
		g.Expect(err).NotTo(HaveOccurred())
		return live
	}
	want, _ := bundle.Trusted(testcert.NewCA("ca").PEM())
	manager := ssa.NewManager(cluster, ssa.Always, clock.RealClock{})
	manager.BypassOneRequestClient()

	g.Expect(manager.Settle(t.Context(), live(), func(t *target.Target) ssa.Plan {
		return ssa.Plan{ssa.PolicyFor(v1alpha1.FieldOwnership{}).Decide(t.Slots[0], want)}
	})).NotTo(BeNil())
	g.Expect(live().Slots[0].Value()).To(Equal(want.PEM()))
	g.Expect(live().Managers).To(ConsistOf(kit.Deployer))
}
