package controllers

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/source"
)

// issuance is what the issuer loop last made of a selfSigned source.
type issuance struct {
	version

	// names are those of the serving certificate.
	names []string
	err   *source.Error
	// progress is that of nextCA.
	nextCA   string
	progress issuer.Progress
}

func (c *controller) wantedCertificate(in *injection) issuer.Request {
	var names []string
	for _, slot := range slotsOf(in, c.selectedBy(in)) {
		if slot.Service.Namespace == in.key.Namespace {
			names = append(names, slot.Service.Name+"."+slot.Service.Namespace+".svc")
		}
	}
	return issuer.NewRequest(in.selfSigned, names)
}

// follow notes how far the injection of the next CA has come.
func (c *controller) follow(in *injection, state *issuance, nextCA string, now time.Time) {
	res := in.resolved()
	writable := res != nil && res.bundle().Has(nextCA) && (res.err == nil || !res.err.Unread)
	if state.nextCA != nextCA || !writable {
		state.nextCA, state.progress = nextCA, issuer.Progress{}
	}
	if !writable {
		return
	}
	state.progress.Began = cmp.Or(state.progress.Began, now)
	if c.allTrust(in, nextCA) {
		state.progress.Done = cmp.Or(state.progress.Done, now)
	} else {
		state.progress.Done = time.Time{}
	}
}

// allTrust reports whether each slot that the injection has won holds the CA.
func (c *controller) allTrust(in *injection, fingerprint string) bool {
	for _, e := range c.selectedBy(in) {
		for _, d := range assign(e.Target, c.bids(e.Target), in.key).plan {
			if held, _ := bundle.Trusted(d.Slot.Value()); !held.Has(fingerprint) {
				return false
			}
		}
	}
	return true
}

// withIssuance adds to a report what Ready needs of the Secret.
func (c *controller) withIssuance(in *injection, r report) report {
	if in.selfSigned == nil || in.invalid != nil {
		return r
	}
	state, _ := c.issuances.get(in.key)
	if state.version == in.version && state.err != nil {
		r.sourceErr = state.err
		return r
	}
	unissued := r.sourceErr != nil && r.sourceErr.Unissued
	if unissued {
		r.sourceErr = nil
	}
	r.issuing = unissued || state.version != in.version || !sets.New(state.names...).HasAll(c.wantedCertificate(in).Names...)
	return r
}
