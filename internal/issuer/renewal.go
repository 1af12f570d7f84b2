package issuer

import (
	"cmp"
	"crypto/x509"
	"slices"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
)

const (
	// settleTime lets every API server load a bundle that it has just stored.
	settleTime = 2 * time.Second
	// clientSettleTime lets the kubelet, which syncs every 60 to 90 seconds, bring a ConfigMap or Secret to the pods of clients.
	clientSettleTime = 3 * time.Minute
	// stagedFor protects a new pair from a replica that wants another one, because
	// its cache or its clock is behind.
	stagedFor = 5 * time.Second
	// leastEffort is how long a process tries to inject before it gives up on a target.
	leastEffort = 30 * time.Second
)

// Progress is how far the injection of NextCA has come. A zero time means not yet.
type Progress struct {
	// Began is when this process could first write the CA, and Done is when all slots had it.
	Began, Done time.Time
	// Clients is set if a slot is the key of a ConfigMap or Secret.
	Clients bool
}

// Request is the certificate that is wanted.
type Request struct {
	// Names are sorted.
	Names                 []string
	Lifetime, RenewBefore time.Duration
	Keys                  Keys
	ClientAuth            bool
}

func (r Request) usages() []x509.ExtKeyUsage {
	if r.ClientAuth {
		return []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	}
	return []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
}

// NewRequest fills in the defaults of a source.
func NewRequest(spec *v1alpha1.SelfSignedSource, serverNames []string) Request {
	names := sets.New[string]()
	for _, name := range slices.Concat(serverNames, spec.DNSNames) {
		// A URL may have a host that no certificate can name.
		name = Canonical(name)
		if !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
			names.Insert(name)
		}
	}
	lifetime := cmp.Or(spec.Duration.Duration, v1alpha1.DefaultDuration)
	return Request{
		Names:       sets.List(names),
		Keys:        keysOf(spec.Keys),
		ClientAuth:  spec.ClientAuth,
		Lifetime:    lifetime,
		RenewBefore: cmp.Or(spec.RenewBefore.Duration, lifetime/3),
	}
}

// Step is what Advance did.
type Step string

// The steps. After any step other than Wait, the Secret must be written.
const (
	Wait     Step = ""
	Issued   Step = "Issued a serving certificate"
	Restored Step = "Put the serving certificate back under its keys"
	Staged   Step = "Issued the next serving certificate, which will be used once its CA is injected"
	Unstaged Step = "Dropped the next serving certificate, which is no longer needed"
	Switched Step = "Switched to the next serving certificate"
	Forced   Step = "Switched to the next serving certificate before the old one expires, although some targets lack its CA"
)

// Advance takes the next step towards the request. With Wait, it returns when
// to ask again.
func (c *Contents) Advance(want Request, progress Progress, now time.Time) (step Step, next time.Time, err error) {
	misplaced := c.emptied || c.keys != want.Keys
	c.keys = want.Keys
	if c.serving == nil { // nothing to protect, but the slots may trust the next pair already
		c.serving, c.staged = c.staged, nil
		if c.serving == nil {
			c.serving, err = issue(want, now)
		}
		return Issued, next, err
	}
	if misplaced {
		return Restored, next, nil
	}

	renewAt := c.serving.leaf.NotAfter.Add(-want.RenewBefore)
	due := !c.serving.suits(want) || !now.Before(renewAt)
	stagedIsNeeded := c.staged != nil && due && c.staged.suits(want)
	unwanted := c.staged != nil && !stagedIsNeeded
	switch {
	case unwanted && now.Before(c.stagedAt.Add(stagedFor)):
		return Wait, c.stagedAt.Add(stagedFor), nil
	case unwanted && !due:
		c.staged = nil
		return Unstaged, next, nil
	case !due:
		return Wait, renewAt, nil
	case unwanted || c.staged == nil:
		c.staged, err = issue(want, now)
		c.stagedAt = now
		return Staged, next, err
	}

	step, next = c.switchTime(progress)
	if now.Before(next) {
		return Wait, next, nil
	}
	c.serving, c.staged = c.staged, nil
	return step, time.Time{}, nil
}

// switchTime returns when to switch to the next certificate. A target that cannot be written delays the switch for
// three quarters of the old certificate's remaining life. After that, it is better to break that one target than to
// let the certificate expire for all of them.
func (c *Contents) switchTime(progress Progress) (Step, time.Time) {
	end := c.serving.leaf.NotAfter
	switch {
	case !progress.Done.IsZero() && progress.Clients:
		return Switched, progress.Done.Add(min(clientSettleTime, end.Sub(progress.Done)/2))
	case !progress.Done.IsZero():
		return Switched, progress.Done.Add(min(settleTime, end.Sub(progress.Done)/2))
	case progress.Began.IsZero():
		return Forced, end
	}
	return Forced, slices.MaxFunc([]time.Time{
		c.stagedAt.Add(end.Sub(c.stagedAt) / 4 * 3),
		progress.Began.Add(min(leastEffort, end.Sub(progress.Began)/2)),
	}, time.Time.Compare)
}
