package explain

import (
	"context"
	"slices"
	"strconv"
	"time"

	"k8s.io/utils/ptr"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/endpoints"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// controllerAbsence says that no controller runs for an injector, if so. An annotation may be cainjector's to serve.
func (e *explainer) controllerAbsence(in *injector, l located) string {
	ours := in.Key.Kind == state.CAInjection || l.Mark.InjectedBy == in.Key.InjectedBy() && l.Mark.State != target.Released
	if !ours {
		return ""
	}
	if e.installations.Unseen(l.Mark.Installation) {
		e.note("cannot tell whether the controller runs, so its last verdict may be out of date")
	}
	return e.installations.Absence(l.Mark.Installation)
}

// withEndpoints corrects a verdict by whether there is a server now.
func (e *explainer) withEndpoints(ctx context.Context, l located, verdict verify.Verdict) verify.Verdict {
	if !l.NeedsBundle() {
		return verdict
	}
	found, known := e.found[l.Address]
	if !known {
		// What cannot be read leaves the controller's verdict.
		found, _ = endpoints.Find(ctx, e.client, l.Address)
		e.found[l.Address] = found
	}
	switch {
	case found.Absence != "":
		return verify.Verdict{Reason: v1alpha1.NoServerReason, Message: found.Absence}
	case verdict.Reason == v1alpha1.NoServerReason && len(found.HostPorts) > 0:
		return verify.Verdict{Reason: v1alpha1.NoEvidenceReason, Message: "its server has come since the last probe"}
	}
	return verdict
}

// lacks names a CA that the slot is to hold and does not: a current one, or one that its server still uses.
func (in *injector) lacks(l located, trusted bundle.Bundle) string {
	for _, c := range in.loaded.Bundle.Certificates() {
		if !trusted.Has(c.Fingerprint) {
			return "the CA " + strconv.Quote(c.Subject)
		}
	}
	stored := ptr.Deref(in.Object.Status.Bundle, v1alpha1.BundleStatus{})
	all := slices.Clone(stored.Certificates)
	for _, adopted := range stored.Adopted {
		all = append(all, adopted.CertificateStatus)
	}
	for _, c := range all {
		switch {
		case trusted.Has(c.Fingerprint):
		case c.RetiredAt == nil && in.loaded.Bundle.Empty():
			return "the CA " + strconv.Quote(c.Subject)
		case rotation.Retired{UsedBy: c.UsedBy}.MayBeUsedBy(l.HostPort()):
			return "the retiring CA " + strconv.Quote(c.Subject) + ", which is still in use,"
		}
	}
	return ""
}

// verdict takes the controller's, if that runs, unless the slot shows that it is out of date.
func (in *injector) verdict(l located, trusted bundle.Bundle, runs bool) verify.Verdict {
	silence, status := "no controller has a current verdict", in.Object.Status
	i := slices.IndexFunc(status.Servers, func(s v1alpha1.ServerStatus) bool { return s.Address == l.HostPort() })
	if runs && i >= 0 && status.ObservedGeneration == in.Object.Generation && in.lacks(l, trusted) == "" {
		server, own := status.Servers[i], verify.Verdict{Reason: in.Row(l.target).Verified, Message: "calls to that server fail only for another target"}
		stored := verify.Verdict{Reason: server.Reason, Message: server.Message}
		switch {
		case stored.Fails() && own.Reason != "" && !own.Fails():
			return own
		case stored.Fails(), server.NotAfter.IsZero(), time.Now().Before(server.NotAfter.Time):
			return stored
		}
		silence = "the certificate that the controller last saw has expired since"
	}
	// Other slots are unknown here, so a certificate for another name raises no alarm.
	judge := verify.Judge{Stored: in.loaded.Serving, Names: 2, Now: time.Now()}
	verdict := judge.Verdict(l.Slot, &verify.Servers{Silence: silence})
	if !verdict.Fails() {
		verdict.Reason = v1alpha1.NoEvidenceReason // the server may have any other certificate
	}
	return verdict
}
