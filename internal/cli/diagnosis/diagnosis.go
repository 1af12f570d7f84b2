package diagnosis

import (
	"context"
	"slices"
	"strconv"
	"time"

	"k8s.io/utils/ptr"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// Diagnosis is all that is known of the calls of one slot.
type Diagnosis struct {
	Target *target.Target
	target.Slot
	// Trusted holds the certificates of the slot's bundle.
	Trusted bundle.Bundle
	// Injector serves the slot or, if Denied is set, selects it but may not write it. It is nil if there is none.
	Injector *Injector
	Denied   bool
	// ServedBy names the Injector, unless it is only an annotation that cagraft is not seen to serve.
	ServedBy string
	// Absence is set if no controller runs for the slot, and says what to do.
	Absence string
	Verdict verify.Verdict
	// Since is when the controller first gave the verdict. It is zero if the verdict is not the controller's.
	Since time.Time
}

// Diagnose takes the controller's verdict, and corrects it with what the command can see for itself.
func (c *Cluster) Diagnose(ctx context.Context, t *target.Target, slot target.Slot) Diagnosis {
	d := Diagnosis{Target: t, Slot: slot, Verdict: verify.Verdict{Reason: v1alpha1.NoEvidenceReason, Message: "no CAInjection probes this slot's server"}}
	d.Trusted, _ = bundle.Trusted(slot.Value())
	d.Injector, d.Denied = c.injectorOf(t, slot)
	// A CAInjection goes on probing for a slot that has moved away from it.
	prober := c.injectors[state.ParseKey(slot.Mark.InjectedBy)]
	if !slot.Moved() || slot.Mark.State == target.Released {
		prober = nil
	}
	if d.Injector != nil && !d.Denied {
		prober = d.Injector
		c.load(ctx, prober)
		if prober.Key.Kind == state.CAInjection || d.hasItsMark() {
			d.ServedBy, d.Absence = prober.Key.InjectedBy(), c.absence(slot.Mark.Installation)
		}
	}
	if prober != nil {
		d.verify(prober)
	}

	found := c.find(ctx, slot.Address)
	switch {
	case t.Kind.Keyed:
		d.Verdict = verify.Verdict{Reason: v1alpha1.NoEvidenceReason, Message: "cagraft cannot see the clients that read this key"}
	case found.Absence != "":
		d.Verdict = verify.Verdict{Reason: v1alpha1.NoServerReason, Message: found.Absence}
	case d.Verdict.Reason == v1alpha1.NoServerReason && len(found.HostPorts) > 0:
		d.Verdict = verify.Verdict{Reason: v1alpha1.NoEvidenceReason, Message: "the server has started since the last probe"}
	}
	d.Verdict, _ = d.Verdict.For(t, time.Now())
	return d
}

func (d Diagnosis) hasItsMark() bool {
	return d.Mark.InjectedBy == d.Injector.Key.InjectedBy() && d.Mark.State != target.Released
}

func (c *Cluster) absence(installation string) string {
	if c.ReadsSources && c.Installations.Unseen(installation) {
		c.Note("cannot tell whether the controller runs, so its last verdict may be out of date")
	}
	return c.Installations.Absence(installation)
}

// verify takes the stored verdict, if the controller runs, unless the slot shows that it is out of date.
func (d *Diagnosis) verify(in *Injector) {
	silence, status := "no controller has a current verdict", in.Object.Status
	i := slices.IndexFunc(status.Servers, func(s v1alpha1.ServerStatus) bool { return s.Address == d.HostPort() })
	if d.Absence == "" && i >= 0 && status.ObservedGeneration == in.Object.Generation {
		server, own := status.Servers[i], verify.Verdict{Reason: in.Row(d.Target).Verified, Message: "calls to this server fail only for another target"}
		stored := verify.Verdict{Reason: server.Reason, Message: server.Message, NotAfter: server.NotAfter.Time}
		own.NotAfter = stored.NotAfter
		expired := !server.NotAfter.IsZero() && time.Now().After(server.NotAfter.Time)
		switch {
		case stored.Fails() && own.Reason != "" && !own.Fails():
			d.Verdict = own
			return
		// An APIService itself tells whether it is still unavailable.
		case stored.Reason == v1alpha1.UnavailableReason:
		case stored.Fails(), !expired && d.lacks(in) == "":
			d.Verdict, d.Since = stored, server.Since.Time
			return
		case expired:
			silence = "the certificate that the controller last saw has now expired"
		}
	}
	// Other slots are unknown here, so a certificate for another name raises no alarm.
	verifier := verify.Verifier{Stored: in.loaded.Serving, Names: 2, Now: time.Now()}
	d.Verdict = verifier.Verdict(d.Slot, &verify.Servers{Silence: silence})
	if !d.Verdict.Fails() {
		d.Verdict.Reason = v1alpha1.NoEvidenceReason // the server may have any other certificate
	}
}

// Lacks names a CA that the slot should hold and does not: a current CA of its Injector, or a retiring
// CA that its server still uses.
func (d Diagnosis) Lacks() string { return d.lacks(d.Injector) }

func (d Diagnosis) lacks(in *Injector) string {
	for _, c := range in.loaded.Bundle.Certificates() {
		if !d.Trusted.Has(c.Fingerprint) {
			return "the CA " + strconv.Quote(c.Subject)
		}
	}
	stored := ptr.Deref(in.Object.Status.Bundle, v1alpha1.BundleStatus{})
	for _, c := range stored.Certificates {
		switch {
		case d.Trusted.Has(c.Fingerprint):
		case c.RetiredAt == nil && in.loaded.Bundle.Empty():
			return "the CA " + strconv.Quote(c.Subject)
		case rotation.Retired{UsedBy: c.UsedBy}.MayBeUsedBy(d.HostPort()):
			return "the retiring CA " + strconv.Quote(c.Subject) + ", which is still in use,"
		}
	}
	for _, c := range stored.Adopted {
		if !d.Trusted.Has(c.Fingerprint) && slices.Contains(c.NeededBy, d.HostPort()) {
			return "the retiring CA " + strconv.Quote(c.Subject) + ", which is still in use,"
		}
	}
	return ""
}
