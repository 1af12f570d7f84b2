package rotation

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/text"
)

// Status describes the state, in a form from which Load restores it.
func (s State) Status() *v1alpha1.BundleStatus {
	if s.bundle.Empty() {
		return nil
	}
	status := &v1alpha1.BundleStatus{
		Digest:         s.bundle.Digest(),
		LastChangeTime: metav1.NewMicroTime(s.changed),
		NearestExpiry:  metav1.NewTime(s.trust.Current.NearestExpiry()),
		PEM:            s.bundle.PEM(),
		AdoptedFor:     s.selection,
	}
	for _, c := range s.trust.Current.Certificates() {
		described := describe(c)
		described.Issued = s.issued.Has(c.Fingerprint)
		status.Certificates = append(status.Certificates, described)
	}
	for _, r := range s.trust.Retiring {
		status.Certificates = append(status.Certificates, s.describeRetired(r))
	}
	for _, a := range s.adopted {
		status.Adopted = append(status.Adopted, v1alpha1.AdoptedCertificate{
			CertificateStatus: s.describeRetired(a.Retired), Slots: sets.List(a.slots), NeededBy: slices.Sorted(maps.Keys(a.neededBy)), PEM: a.PEM,
		})
	}
	return status
}

func describe(c bundle.Certificate) v1alpha1.CertificateStatus {
	return v1alpha1.CertificateStatus{
		Fingerprint: c.Fingerprint,
		Subject:     text.Line(c.Subject, v1alpha1.MaxSubjectLength),
		NotAfter:    metav1.NewTime(c.NotAfter),
	}
}

func (s State) describeRetired(r Retired) v1alpha1.CertificateStatus {
	status := describe(r.Certificate)
	status.RetiredAt, status.RemoveAt = new(metav1.NewTime(r.At)), new(metav1.NewTime(r.Until(s.overlap)))
	status.UsedBy = r.UsedBy
	return status
}

// Load restores the state from a status, which may be nil.
func Load(status *v1alpha1.BundleStatus) State {
	if status == nil {
		return State{}
	}
	s := State{changed: status.LastChangeTime.Time, adoption: adoption{selection: status.AdoptedFor}, issued: sets.New[string]()}
	described := map[string]v1alpha1.CertificateStatus{}
	for _, c := range status.Certificates {
		described[c.Fingerprint] = c
		if c.Issued {
			s.issued.Insert(c.Fingerprint)
		}
	}

	s.bundle, _ = bundle.Trusted(status.PEM)
	var current []bundle.Certificate
	for _, c := range s.bundle.Certificates() {
		if d := described[c.Fingerprint]; d.RetiredAt != nil {
			s.trust.Retiring = append(s.trust.Retiring, Retired{Certificate: c, At: d.RetiredAt.Time, UsedBy: d.UsedBy})
		} else {
			current = append(current, c)
		}
	}
	s.trust.Current = bundle.New(current...)

	for _, a := range status.Adopted {
		if a.RetiredAt != nil {
			c := bundle.Certificate{Fingerprint: a.Fingerprint, Subject: a.Subject, NotAfter: a.NotAfter.Time}
			// Only parsed certificates reach a slot.
			stored, _ := bundle.Trusted(a.PEM)
			c = cmp.Or(stored.Get(a.Fingerprint), c)
			s.adopted = append(s.adopted, adopted{Retired{Certificate: c, At: a.RetiredAt.Time, UsedBy: a.UsedBy}, sets.New(a.Slots...), sets.New(a.NeededBy...)})
		}
	}
	return s
}
