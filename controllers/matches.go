package controllers

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/inventory"
	"cagraft.dev/cagraft/internal/target"
)

// matches remembers which injections and targets belong together. Matching each
// against all at every step would make a change of CA cost their product.
type matches struct {
	targets syncMap[client.ObjectKey, matchedTargets]
	bidders syncMap[target.Ref, matchedBidders]
}

// matchedTargets holds while neither the spec nor the inventory's shape changes.
type matchedTargets struct {
	version

	shape uint64
	refs  []target.Ref
}

// matchedBidders holds while neither any spec nor the target's shape changes.
type matchedBidders struct {
	specs uint64
	like  *target.Target
	keys  []client.ObjectKey
}

// selectedBy returns the targets that concern an injection, in no order.
func (c *controller) selectedBy(in *injection) []inventory.Entry {
	shape := c.inventory.Shape()
	m, known := c.matches.targets.get(in.key)
	if !known || m.version != in.version || m.shape != shape {
		m = matchedTargets{version: in.version, shape: shape}
		for _, e := range c.inventory.Filter(func(t *target.Target) bool { return !in.selector.Select(t).Empty() }) {
			m.refs = append(m.refs, e.Ref())
		}
		c.matches.targets.set(in.key, m)
	}
	entries := make([]inventory.Entry, 0, len(m.refs))
	for _, ref := range m.refs {
		if e := c.inventory.Get(ref); e.Target != nil {
			entries = append(entries, e)
		}
	}
	return entries
}

// bids returns the injections that select the target, by precedence.
func (c *controller) bids(t *target.Target) []bid {
	specs := c.roster.specChanges()
	m, known := c.matches.bidders.get(t.Ref())
	if !known || m.specs != specs || !m.like.SameShapeAs(t) {
		m = matchedBidders{specs, t, c.roster.concernedWith(t)}
		c.matches.bidders.set(t.Ref(), m)
	}
	var bids []bid
	for _, key := range m.keys {
		if in := c.roster.get(key); in != nil {
			bids = append(bids, bid{in, in.selector.Select(t)})
		}
	}
	slices.SortFunc(bids, bid.precedes)
	return bids
}
