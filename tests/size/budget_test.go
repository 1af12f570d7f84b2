//go:build long

package size

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/slot"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// Each round fills a target to the last byte of its budget. etcd is the judge of that.
func TestTheBudgetHolds(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(16, 3))
	for round := range 12 {
		kind := []*target.Kind{target.Validating, target.Validating, target.CRD}[round%3]
		mode := []ssa.Mode{ssa.Auto, ssa.Always, ssa.Never}[random.IntN(3)]
		webhooks, padding, annotation := 6+random.IntN(1<<random.IntN(10)), 1100<<10+random.IntN(150<<10), random.IntN(200<<10)
		t.Run(fmt.Sprint(round, kind.Short, mode), func(t *testing.T) {
			s := newScenario(t)
			manifest := configuration(s.App, webhooks)
			if kind == target.CRD {
				manifest = strings.Replace(s.Target(kind), "{type: object,", "{description: "+strings.Repeat("x", padding)+", type: object,", 1)
			}
			deploy := func(annotation int) error {
				return s.TryDeploy(kit.WithMetadata(manifest, "annotations: {padding: '"+strings.Repeat("x", annotation)+"'}"))
			}
			s.Expect(deploy(annotation)).To(Succeed())
			live, claims := s.Reduced(kind), s.Claims(kind)
			room := slot.Share{Target: live, Slots: live.Slots}.Room() / len(live.Slots)
			want, _ := bundle.Trusted(testcert.NewCAOfSize("all that fits", room-64).PEM())
			s.Expect(len(want.PEM())).To(BeNumerically("~", room-48, 48))

			s.Expect(ssa.NewManager(s.Cluster, mode, clock.RealClock{}).Settle(s.Ctx, live, func(t *target.Target) (plan ssa.Plan) {
				for _, slot := range t.Slots {
					plan = append(plan, ssa.PolicyFor(v1alpha1.FieldOwnership{}).Decide(slot, want))
				}
				return plan
			})).NotTo(BeNil())
			s.Expect(s.Values(kind)).To(HaveEach(want.PEM()))
			s.Expect(s.Claims(kind)).To(Equal(claims))
			s.Expect(deploy(annotation+16<<10)).To(Succeed(), "there is room for the next version")
			manifest = strings.Replace(manifest, "type: object,", "title: "+strings.Repeat("x", 256<<10)+", type: object,", 1)
			manifest = strings.Replace(manifest, "resources: [configmaps]", "resources: ["+strings.Repeat("x", 256<<10)+"]", 1)
			s.Expect(deploy(annotation)).To(MatchError(ContainSubstring("too large")), "and not much more")
		})
	}
}
