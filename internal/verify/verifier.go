package verify

import (
	"cmp"
	"crypto/x509"
	"iter"
	"slices"
	"time"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/deadline"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// Trusted is in the message of a verdict whose servers have passed, even if something else is in doubt.
const Trusted = " is trusted"

// ComingFailure begins the Warning of a verdict.
const ComingFailure = "Calls will fail if the server loads the certificate in the sources"

// Verifier has what is known of one injection's servers without a probe.
type Verifier struct {
	// Stored has the tls.crt beside each source's CA.
	Stored []Chain
	// Names counts the server names that the injection's slots call.
	Names int
	// Called yields the server name of every slot in the cluster.
	Called iter.Seq[string]
	// Listed are the names that a selfSigned source is to have in its certificate.
	Listed []string
	Now    time.Time
}

// path is the outcome of verifying one chain.
type path struct {
	Chain
	at time.Time
	// roots has the fingerprint of each CA that it leads to, or else err says why there is none.
	roots []string
	err   error
}

// verify holds chains against some bundles.
func verify(slot target.Slot, chains []Chain, at time.Time, bundles ...string) []path {
	roots := bundle.Pool(bundles...)
	paths := make([]path, len(chains))
	for i, chain := range chains {
		// A served chain is verified at the time of its probe, since a server may have renewed what has expired since.
		at := cmp.Or(chain.seen, at)
		verified, err := chain.verify(roots, slot.ServerName(), at)
		paths[i] = path{Chain: chain, at: at, err: err}
		for _, certificates := range verified {
			paths[i].roots = append(paths[i].roots, bundle.Fingerprint(certificates[len(certificates)-1]))
		}
	}
	return paths
}

// Verdict holds the best evidence against a slot's bundle.
func (vf Verifier) Verdict(slot target.Slot, servers *Servers) Verdict {
	switch {
	case slot.ServerName() == "":
		return Verdict{Reason: v1alpha1.NoEvidenceReason, Message: servers.Silence}
	case servers.Absence != "":
		return Verdict{Reason: v1alpha1.NoServerReason, Message: servers.Absence}
	case slot.Value() == "" && slot.Service.Name == "" && len(servers.Refusals) == 0:
		return Verdict{Reason: v1alpha1.NoEvidenceReason, Message: "it has no caBundle, so the API server verifies the server with its system roots"}
	}

	stored, remedy := verify(slot, vf.Stored, vf.Now, slot.Value()), ""
	if i := slices.IndexFunc(stored, func(p path) bool { return p.err == nil }); i >= 0 {
		remedy = stored[i].From + " already has a trusted certificate, so restart the server if it does not load that certificate"
	}
	present, earlier := servers.verdict(slot, servers.Began, remedy), servers.Earlier.verdict(slot, servers.Began, remedy)
	switch {
	case present.Fails():
		return present
	case earlier.Fails():
		earlier.Message += ". The endpoint has not answered since then"
		return earlier
	case servers.Empty():
		return vf.fromStored(slot, stored, servers.Silence)
	case len(servers.refusing()) > 0:
		present.Reason = v1alpha1.EndpointRefusesReason
		present.Message = text.List(servers.refusing()) + " refuses connections while another endpoint answers; check that the Service selects only pods that listen on that port"
		return present
	}
	// The message leaves out the endpoints' addresses, which change with each rollout.
	present.Message = "the certificate of " + text.Count(len(servers.Chains), "endpoint") + Trusted
	if servers.Silence != "" {
		present.Message += ", but " + servers.Silence
	}
	if caveat := cmp.Or(servers.Caveat, vf.lackingName(servers)); caveat != "" {
		present.Reason = v1alpha1.NoEvidenceReason
		present.Message += ", but " + caveat
	}
	if coming := vf.fromStored(slot, stored, ""); coming.Fails() && servers.Lag(vf.Stored) {
		present.Warning = ComingFailure + ", since " + coming.Message
		present.Message += ". " + present.Warning
	}
	return present
}

// lackingName says so while a server's certificate lacks a listed name, to which a slot may be about to move.
func (vf Verifier) lackingName(servers *Servers) string {
	for _, name := range vf.Listed {
		// A server may have a certificate from another source.
		lacksIt := func(c Chain) bool {
			return issuer.IsOurs(c.leaf()) && !c.isFor(name) && !slices.Contains(c.leaf().DNSNames, name)
		}
		if slices.ContainsFunc(servers.Chains, lacksIt) {
			return "the server does not present the name " + name + " yet; wait until it has loaded its new certificate"
		}
	}
	return ""
}

// verdict returns that of the worst answer. It is zero if there is none.
func (a Answers) verdict(slot target.Slot, at time.Time, remedy string) (worst Verdict) {
	var verdicts []Verdict
	var notAfter, overdue time.Time
	for _, p := range verify(slot, a.Chains, at, slot.Value()) {
		v := p.verdict(slot.ServerName(), "serves", remedy)
		verdicts, notAfter, overdue = append(verdicts, v), deadline.Earliest(notAfter, v.NotAfter), deadline.Earliest(overdue, v.Overdue)
	}
	for _, refusal := range a.Refusals {
		verdicts = append(verdicts, refusal.verdict())
	}
	if len(verdicts) > 0 {
		worst = slices.MinFunc(verdicts, func(a, b Verdict) int { return Compare(a.Reason, b.Reason) })
	}
	worst.NotAfter, worst.Overdue = notAfter, overdue
	return worst
}

// fromStored takes the best of the certificates, since it cannot tell which one is served.
func (vf Verifier) fromStored(slot target.Slot, paths []path, silence string) Verdict {
	var verdicts []Verdict
	for _, p := range paths {
		v := p.verdict(slot.ServerName(), "holds", "")
		if !v.Fails() {
			v.Reason, v.Message = v1alpha1.CertificateTrustedReason, v.Message+"; the server itself was not checked, since "+silence
			return v
		}
		if vf.isMeantFor(slot, p.Chain) {
			verdicts = append(verdicts, v)
		}
	}
	if len(verdicts) == 0 {
		return Verdict{Reason: v1alpha1.NoEvidenceReason, Message: silence + ", and no source has its serving certificate"}
	}
	// A certificate that has the name is better evidence than a certificate that lacks it.
	return slices.MinFunc(verdicts, func(a, b Verdict) int { return Compare(a.Reason, b.Reason) })
}

// isMeantFor reports whether a tls.crt can count against the slot.
func (vf Verifier) isMeantFor(slot target.Slot, chain Chain) bool {
	leaf := chain.leaf()
	trusted, _ := bundle.Trusted(slot.Value())
	serves := len(leaf.ExtKeyUsage) == 0 || slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth) || slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageAny)
	switch {
	case leaf.IsCA, trusted.Has(bundle.Fingerprint(leaf)), !serves:
		return false
	case chain.isFor(slot.ServerName()):
		return true
	case vf.Names > 1:
		return false // the certificate may be meant for another of the names
	}
	for name := range vf.Called {
		if chain.isFor(name) {
			return false
		}
	}
	return true
}

// Needs returns, by fingerprint, the CAs without which the slot's calls would
// fail although the current ones stay, and who needs each: the address or a Secret.
func (vf Verifier) Needs(slot target.Slot, servers *Servers, current, earlier bundle.Bundle) map[string]string {
	needs := map[string]string{}
	chains, at := servers.Chains, servers.Began
	if len(chains) == 0 {
		chains, at = vf.Stored, vf.Now
	}
	for _, p := range verify(slot, chains, at, current.PEM(), earlier.PEM(), slot.Value()) {
		if slices.ContainsFunc(p.roots, current.Has) {
			continue
		}
		user := slot.HostPort()
		if len(servers.Chains) == 0 {
			user = p.From
		}
		for _, ca := range p.roots {
			needs[ca] = user
		}
	}
	return needs
}

// Called yields the server name of each slot of the targets.
func Called(targets func() []*target.Target) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, t := range targets() {
			for _, slot := range t.Slots {
				if !yield(slot.ServerName()) {
					return
				}
			}
		}
	}
}
