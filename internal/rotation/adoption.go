package rotation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
)

// maxPairs bounds the pairs of certificate and slot, and with them the status.
const maxPairs = 8192

// adoption is what the slots held when they were first won.
type adoption struct {
	// selection stands for the slots that have been adopted from.
	selection string
	// adopted is in the order of adoption.
	adopted []adopted
}

// adopted is a certificate that was found in slots. It may lack its PEM, which is then only in those.
type adopted struct {
	Retired

	slots sets.Set[string]
	// servers are the addresses that those have called. Each slot that calls one gets the certificate too.
	servers sets.Set[string]
	// deployed is set if their deployer wrote it, for which it may be a chart's published dummy, or moved it here from another server.
	deployed bool
}

func (a adopted) isFor(slot Slot, hash string) bool {
	return a.slots.Has(hash) || a.servers.Has(slot.HostPort())
}

// find is a certificate, and whether a deployer wrote it.
type find struct {
	bundle.Certificate
	deployed bool
}

// finds returns what a slot trusts, or did until just now.
func (s Slot) finds() (all []find) {
	held, _ := bundle.Trusted(s.Value())
	for _, c := range held.Certificates() {
		all = append(all, find{c, s.Deployed() || s.Moved || s.OverriddenCAs().Has(c.Fingerprint)})
	}
	former, _ := bundle.Trusted(s.Former)
	for _, c := range former.Certificates() {
		if !held.Has(c.Fingerprint) {
			all = append(all, find{c, true})
		}
	}
	return all
}

// adopt takes in the certificates of each slot that is new. What was ours until
// now is left to retire, or to go.
func (a adoption) adopt(in Input, ours bundle.Bundle) adoption {
	next := adoption{digestOf(in.Slots), slices.Clone(a.adopted)}
	// After a restart the digest tells whether any slot is new, though not which.
	if in.Overlap == 0 || in.Known == nil && a.selection == next.selection {
		return next
	}

	// New slots get entries of their own, so as not to prolong the earlier ones.
	entries, pairs := map[string]int{}, next.pairs()
	for _, slot := range in.Slots {
		holdsOurs := in.Current.HeldBy(slot.Value()) || ours.HeldBy(slot.Value())
		if in.Known.Has(slot) || holdsOurs && slot.Former == "" {
			continue
		}
		earlier := a.fingerprints(slot)
		for _, c := range slot.finds() {
			key := fmt.Sprint(c.Fingerprint, c.deployed)
			i, known := entries[key]
			trusted := in.Current.Has(c.Fingerprint) || ours.Has(c.Fingerprint) || earlier.Has(c.Fingerprint)
			full := pairs == maxPairs || !known && len(next.adopted) == v1alpha1.MaxAdopted
			if trusted || full || c.Expired(in.Now) {
				continue
			}
			if !known {
				i = len(next.adopted)
				entries[key] = i
				next.adopted = append(next.adopted, adopted{Retired: Retire(c.Certificate, in.Now), slots: sets.New[string](), deployed: c.deployed})
			}
			next.adopted[i].slots.Insert(slot.hash())
			pairs++
		}
	}
	return next
}

// followServers gives each entry the addresses that its slots call now.
func (a adoption) followServers(slots []Slot) adoption {
	a.adopted = slices.Clone(a.adopted)
	room := v1alpha1.MaxServers
	for i, entry := range a.adopted {
		a.adopted[i].servers = entry.servers.Clone()
		room -= len(entry.servers)
	}
	for _, slot := range slots {
		if len(a.adopted) == 0 || slot.ServerName() == "" || len(slot.HostPort()) > v1alpha1.MaxAddressLength {
			continue
		}
		hash := slot.hash()
		for _, entry := range a.adopted {
			if room > 0 && entry.slots.Has(hash) && !entry.servers.Has(slot.HostPort()) {
				entry.servers.Insert(slot.HostPort())
				room--
			}
		}
	}
	return a
}

// keepBytes gives each entry its PEM while all of those fit the status, and takes it from the others.
func (a adoption) keepBytes(slots []Slot) adoption {
	a.adopted = slices.Clone(a.adopted)
	var held bundle.Bundle
	if slices.ContainsFunc(a.adopted, func(entry adopted) bool { return entry.PEM == "" }) {
		held = heldBy(slots)
	}
	room := bundle.MaxSize
	for i, entry := range a.adopted {
		pem := cmp.Or(entry.PEM, strings.Clone(held.Get(entry.Fingerprint).PEM))
		if len(pem) > room {
			pem = ""
		}
		a.adopted[i].PEM = pem
		room -= len(pem)
	}
	return a
}

// heldBy returns all that the slots hold.
func heldBy(slots []Slot) bundle.Bundle {
	values := sets.New[string]()
	for _, slot := range slots {
		values.Insert(slot.Value())
	}
	var all []bundle.Certificate
	for value := range values {
		held, _ := bundle.Trusted(value)
		all = append(all, held.Certificates()...)
	}
	return bundle.New(all...)
}

// withdraw drops what has had its time, or is in the bundle anyway.
func (a adoption) withdraw(in Input, use *Use, own bundle.Bundle) adoption {
	next := adoption{selection: a.selection}
	for _, entry := range a.adopted {
		if entry.deployed && use.disproves(entry, in.Slots) {
			continue
		}
		entry.Retired = in.holding(use).Apply(entry.Retired, in.Now)
		if entry.Lasts(in.Overlap, in.Now) && !own.Has(entry.Fingerprint) {
			next.adopted = append(next.adopted, entry)
		}
	}
	return next
}

func (a adoption) pairs() int {
	n := 0
	for _, entry := range a.adopted {
		n += len(entry.slots)
	}
	return n
}

// fingerprints returns what was adopted from a slot, or from another that calls its server.
func (a adoption) fingerprints(slot Slot) sets.Set[string] {
	found, hash := sets.New[string](), slot.hash()
	for _, entry := range a.adopted {
		if entry.isFor(slot, hash) {
			found.Insert(entry.Fingerprint)
		}
	}
	return found
}

func (a adoption) full() bool { return len(a.adopted) >= v1alpha1.MaxAdopted || a.pairs() >= maxPairs }
