package issuer

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// settleTime lets every API server load a bundle that it has just stored.
const settleTime = 2 * time.Second

// Request is the certificate that is wanted.
type Request struct {
	// Names are sorted.
	Names                 []string
	Lifetime, RenewBefore time.Duration
}

// NewRequest fills in the defaults of a source.
func NewRequest(spec *v1alpha1.SelfSignedSource, serviceNames []string) Request {
	lifetime := cmp.Or(spec.Duration.Duration, v1alpha1.DefaultDuration)
	return Request{
		Names:       sets.List(sets.New(serviceNames...).Insert(spec.DNSNames...)),
		Lifetime:    lifetime,
		RenewBefore: cmp.Or(spec.RenewBefore.Duration, lifetime/3),
	}
}

// Step is what Advance did.
type Step string

// The steps. All but the first need the Secret written.
const (
	Wait     Step = ""
	Issued   Step = "Issued a serving certificate"
	Staged   Step = "Made the next serving certificate, whose CA is injected first"
	Unstaged Step = "Dropped the next serving certificate, which is no longer needed"
	Switched Step = "Switched to the next serving certificate"
	Forced   Step = "Switched to the next serving certificate before the old one expires, although some targets lack its CA"
)

// Advance takes the next step towards the request. injectedAt is since when all
// slots have had NextCA, or zero. With Wait, it returns when to ask again.
func (c *Contents) Advance(want Request, injectedAt, now time.Time) (step Step, next time.Time, err error) {
	if c.serving == nil { // nothing to protect
		c.staged = nil
		c.serving, err = issue(want.Names, want.Lifetime, now)
		return Issued, next, err
	}

	renewAt := c.serving.leaf.NotAfter.Add(-want.RenewBefore)
	switch due := !c.serving.suits(want) || !now.Before(renewAt); {
	// A moment's grace, or replicas with different clocks would undo each other.
	case !due && c.staged != nil && (!c.staged.suits(want) || renewAt.Sub(now) > backdating):
		c.staged = nil
		return Unstaged, next, nil
	case !due:
		return Wait, renewAt, nil
	case c.staged == nil || !c.staged.suits(want):
		c.staged, err = issue(want.Names, want.Lifetime, now)
		c.stagedAt = now
		return Staged, next, err
	}

	// A target that cannot be written holds the switch up for three quarters of
	// the time left. After that, one broken target is better than all.
	step, next = Forced, c.stagedAt.Add(c.serving.leaf.NotAfter.Sub(c.stagedAt)/4*3)
	if settled := injectedAt.Add(settleTime); !injectedAt.IsZero() && (settled.Before(next) || !now.Before(settled)) {
		step, next = Switched, settled
	}
	if now.Before(next) {
		return Wait, next, nil
	}
	c.serving, c.staged = c.staged, nil
	return step, time.Time{}, nil
}
