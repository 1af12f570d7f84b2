package resilience

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestSingleNamespace(t *testing.T) {
	t.Parallel()
	s, other := suite.New(t), suite.New(t)
	deployAll(s)
	deployAll(other)
	controller := s.Install("single-namespace").Run()

	s.AwaitReady("into 4 targets")
	s.AwaitBundle(replaceCA(s), target.BuiltIn...)
	s.Expect(controller.Log()).NotTo(ContainSubstring("forbidden"))
	s.Expect(other.Get("main").Status.ObservedGeneration).To(BeEquivalentTo(-1))
	for _, resource := range []string{"secrets", "configmaps"} {
		out, _ := s.Cluster.Kubectl(s.Ctx, "", "auth", "can-i", "get", resource, "-n", other.Namespace, "--as=system:serviceaccount:"+s.Namespace+":cagraft")
		s.Expect(out).To(Equal("no"))
	}
}

func TestInstallationsLeaveEachOthersBundlesAlone(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	shard := func(name, hook string) string {
		return kit.WithMetadata(s.CAInjection(name, "sources: [{secret: {name: "+name+"}}]\nrotation: {overlap: 0s}\ntargets: [{service: widget-webhook, webhooks: ["+kit.Hook(hook)+"]}]"),
			"labels: {shard: "+name+"}")
	}
	s.Deploy(s.Target(target.Validating), shard("left", "a"), shard("right", "c"))
	installation := s.Install()
	left := installation.Run("--watch-label-selector=shard=left")
	right := installation.Run("--watch-label-selector=shard=right")
	s.Expect(strings.Fields(s.Kubectl("", "get", "leases", "-o", "name"))).To(And(HaveLen(2), HaveEach(ContainSubstring(leaseName+"-"))))

	// Once a slot has a bundle, no version of the target may lack it.
	var wiped atomic.Bool
	filled := map[string]bool{}
	stop := s.React(target.Validating, func(t *target.Target) {
		for _, slot := range t.Slots {
			if filled[slot.Name] && slot.Value() == "" {
				wiped.Store(true)
			}
			filled[slot.Name] = slot.Value() != ""
		}
	})
	for range 15 {
		one, two := testcert.NewCA("left").PEM(), testcert.NewCA("right").PEM()
		s.Deploy(s.Secret("left", one), s.Secret("right", two))
		s.Eventually(s.Values).WithArguments(target.Validating).Should(Equal([]string{one, "", two}))
	}
	stop()

	s.Expect(wiped.Load()).To(BeFalse())
	s.Expect(left.Log()).NotTo(ContainSubstring("/right"))
	s.Expect(right.Log()).NotTo(ContainSubstring("/left"))
	s.Expect(conditions.Has(s.Await("left", meta.ReadyCondition, meta.SucceededReason), v1alpha1.ContestedCondition)).To(BeFalse())
}
