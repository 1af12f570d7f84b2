package rotation

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/bundle"
)

// Fit returns the bundle of each of an injection's slots in one target. Together
// they grow to no more than room bytes.
func (s State) Fit(slots []Slot, room int) []bundle.Bundle {
	bundles, total := make([]bundle.Bundle, len(slots)), 0
	for i, slot := range slots {
		bundles[i] = s.BundleFor(slot, room/len(slots))
		total += cmp.Or(len(bundles[i].PEM()), len(slot.Value()))
	}
	if total <= room {
		return bundles
	}
	// Some slots hold more than their part, and cannot give it up.
	for i, slot := range slots {
		if len(bundles[i].PEM()) > len(slot.Value()) {
			bundles[i] = s.BundleFor(slot, 0)
		}
	}
	return bundles
}

// BundleFor returns the bundle together with the certificates that were adopted for the slot or its server. If they
// exceed the limit in bytes, the CAs that the server uses come first, then the current CAs, and then the other
// retired CAs. For the first two groups, a slot that already exceeds the limit may keep its size. The result is empty
// if nothing fits.
func (s State) BundleFor(slot Slot, limit int) bundle.Bundle {
	var adopted sets.Set[string]
	if len(s.adopted) > 0 {
		adopted = s.fingerprints(slot)
	}
	if len(adopted) == 0 && len(s.bundle.PEM()) <= limit {
		return s.bundle
	}

	held, _ := bundle.Trusted(slot.Value())
	inUse, unused := s.retiredFor(slot, held, adopted)
	size := max(limit, len(slot.Value()))
	if needed := bundle.New(slices.Concat(s.trust.Current.Certificates(), inUse)...); len(needed.PEM()) <= size {
		return needed.With(unused, limit)
	}
	// Not all new CAs fit, so add none of them. Some of them would take up room without being sure to verify the server.
	kept := slices.DeleteFunc(slices.Concat(s.trust.Current.Certificates(), unused), func(c bundle.Certificate) bool { return !held.Has(c.Fingerprint) })
	return bundle.Bundle{}.With(slices.Concat(inUse, kept), size)
}

// retiredFor returns the retired CAs that a slot may hold, with the most important first.
func (s State) retiredFor(slot Slot, held bundle.Bundle, adopted sets.Set[string]) (inUse, unused []bundle.Certificate) {
	available := map[string]bundle.Certificate{}
	for _, c := range slices.Concat(s.bundle.Certificates(), held.Certificates()) {
		if s.bundle.Has(c.Fingerprint) || adopted.Has(c.Fingerprint) {
			available[c.Fingerprint] = c
		}
	}
	// A slot that is new or was overwritten lacks the adopted CAs, but its server still needs them.
	for _, entry := range s.adopted {
		if entry.PEM != "" && adopted.Has(entry.Fingerprint) {
			available[entry.Fingerprint] = entry.Certificate
		}
	}
	for _, r := range slices.SortedFunc(slices.Values(s.retired()), Retired.Compare) {
		c, found := available[r.Fingerprint]
		delete(available, r.Fingerprint)
		switch {
		case !found:
		case r.MayBeUsedBy(slot.HostPort()), r.Unprobed() && held.Has(r.Fingerprint):
			inUse = append(inUse, c)
		default:
			unused = append(unused, c)
		}
	}
	return inUse, unused
}

// ByServer returns the bundle of a new slot, for each address whose server needs an adopted CA.
func (s State) ByServer() map[string]bundle.Bundle {
	further := map[string][]bundle.Certificate{}
	for _, entry := range s.adopted {
		for address := range entry.neededBy {
			if entry.PEM != "" {
				further[address] = append(further[address], entry.Certificate)
			}
		}
	}
	bundles := map[string]bundle.Bundle{}
	for address, certificates := range further {
		bundles[address] = s.bundle.With(certificates, bundle.MaxSize)
	}
	return bundles
}

// CurrentIn reports whether a bundle has each CA that the sources give.
func (s State) CurrentIn(b bundle.Bundle) bool {
	return b.PEM() == s.bundle.PEM() || b.Includes(s.trust.Current)
}
