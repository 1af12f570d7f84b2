package verify

import (
	"cmp"
	"crypto/x509"
	"slices"
	"time"

	"cagraft.dev/cagraft/internal/deadline"
)

// Servers is what one probe of an address found.
type Servers struct {
	Began time.Time
	Answers
	// Absence is why the API server has no server to call.
	Absence string
	// Silence is why there are no answers, or not one for each endpoint.
	Silence string
	// Unreachable has the endpoints that did not answer.
	Unreachable []string
	// Earlier has the last answers of the endpoints that are silent now.
	Earlier Answers
	// Unready is set if an endpoint that was not asked may come back as it was.
	Unready bool
	// Closed has each endpoint that refuses connections, and since when.
	Closed map[string]time.Time
	// Caveat says why only some API servers can call the endpoints, if so.
	Caveat string
	// Off is set if no probe will ever tell more.
	Off bool
}

// Answers are those of some endpoints.
type Answers struct {
	Chains []Chain
	// Refusals are those that end before a certificate.
	Refusals []Refusal
}

// Refusal is an answer to a handshake that no client could go on from.
type Refusal struct{ From, Cause string }

// Empty reports whether there are none.
func (a Answers) Empty() bool { return len(a.Chains)+len(a.Refusals) == 0 }

// Remember takes over from the last probe, which may be nil, what the silent endpoints have answered.
// If all are silent, the last answer of any endpoint counts: new pods that do not answer have fixed nothing.
func (s *Servers) Remember(last *Servers) {
	if last == nil || s.Off {
		return
	}
	// Only the time counts in which another endpoint answered.
	for from := range s.Closed {
		if since, known := last.Closed[from]; known && len(last.Chains) > 0 {
			s.Closed[from] = since
		}
	}
	counts := func(from string) bool { return s.Empty() || slices.Contains(s.Unreachable, from) }
	for _, chain := range slices.Concat(last.Chains, last.Earlier.Chains) {
		if counts(chain.From) {
			chain.seen = cmp.Or(chain.seen, last.Began)
			s.Earlier.Chains = append(s.Earlier.Chains, chain)
		}
	}
	for _, refusal := range slices.Concat(last.Refusals, last.Earlier.Refusals) {
		if counts(refusal.From) {
			s.Earlier.Refusals = append(s.Earlier.Refusals, refusal)
		}
	}
}

// Unseen reports whether no probe has told anything of the servers, although one may yet.
func (s *Servers) Unseen() bool { return s.Empty() && s.Earlier.Empty() && s.Absence == "" && !s.Off }

// closedFor is how long an endpoint may refuse connections, as a pod does that is about to go.
const closedFor = 30 * time.Second

// refusing returns the endpoints that have refused connections for that long, while another answered.
func (s *Servers) refusing() (endpoints []string) {
	for from, since := range s.Closed {
		if len(s.Chains) > 0 && s.Began.Sub(since) >= closedFor {
			endpoints = append(endpoints, from)
		}
	}
	slices.Sort(endpoints)
	return endpoints
}

// Lag reports whether an endpoint serves none of the sources' certificates, as it does until it has loaded a new one.
func (s *Servers) Lag(stored []Chain) bool {
	isStored := func(served Chain) bool { return slices.ContainsFunc(stored, served.sameLeaf) }
	return slices.ContainsFunc(stored, func(c Chain) bool { return !c.leaf().IsCA }) && slices.ContainsFunc(s.Chains, func(c Chain) bool { return !isStored(c) })
}

// NextChange is when time alone next changes a verdict, if ever.
func (s *Servers) NextChange() (next time.Time) {
	for _, since := range s.Closed {
		if len(s.Chains) > 0 {
			next = deadline.Next(s.Began, next, since.Add(closedFor))
		}
	}
	for _, chain := range s.Chains {
		for _, c := range chain.certificates {
			next = deadline.Next(s.Began, next, c.NotBefore, c.NotAfter.Add(time.Second))
		}
	}
	return next
}

// SameAs reports whether an earlier probe, which may be nil, leads to the same verdicts.
func (s *Servers) SameAs(earlier *Servers) bool {
	sameChain := func(a, b Chain) bool {
		return a.From == b.From && slices.EqualFunc(a.certificates, b.certificates, (*x509.Certificate).Equal)
	}
	return earlier != nil && s.Silence == earlier.Silence && s.Absence == earlier.Absence &&
		s.Unready == earlier.Unready && s.Caveat == earlier.Caveat && s.NextChange().Equal(earlier.NextChange()) &&
		slices.Equal(s.Unreachable, earlier.Unreachable) && slices.Equal(s.Refusals, earlier.Refusals) && slices.EqualFunc(s.Chains, earlier.Chains, sameChain)
}
