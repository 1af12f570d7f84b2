package inject

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

var (
	refused = apierrors.NewBadRequest("no")
	outage  = apierrors.NewServiceUnavailable("later")
	hooks   = target.Ref{Kind: target.Validating, Name: "hooks"}
)

func TestTheBackoffDoublesUpToTheLimitOfItsKind(t *testing.T) {
	g, b, key := NewWithT(t), NewBackoff(time.Second, 30*time.Second, time.Hour), state.ParseKey("app/a")
	g.Expect(b.delay(hooks, key, outage)).To(Equal(time.Second))
	g.Expect(b.delay(hooks, key, outage)).To(Equal(2 * time.Second))
	for range 100 {
		b.delay(hooks, key, outage)
	}
	g.Expect(b.delay(hooks, key, outage)).To(Equal(30 * time.Second))
	g.Expect(b.delay(hooks, key, refused)).To(Equal(time.Hour))
}

func TestEachInjectionOfATargetHasABackoffOfItsOwn(t *testing.T) {
	g, b := NewWithT(t), NewBackoff(time.Second, 30*time.Second, time.Hour)
	failing, cured, gone := state.ParseKey("app/failing"), state.ParseKey("app/cured"), state.ParseKey("app/gone")
	failed := state.Write{Failure: state.Failure{Err: refused}}
	earlier := map[state.Key]state.Write{failing: failed, cured: failed, gone: failed}
	for key := range earlier {
		g.Expect(b.delay(hooks, key, refused)).To(Equal(time.Second))
	}

	b.settle(hooks, earlier, map[state.Key]state.Write{failing: failed, cured: {}})

	g.Expect(b.delay(hooks, failing, refused)).To(Equal(2 * time.Second))
	g.Expect(b.delay(hooks, cured, refused)).To(Equal(time.Second))
	g.Expect(b.delay(hooks, gone, refused)).To(Equal(time.Second))
}
