package controllers

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

// roster has all CAInjections, and the objects that each one reads.
type roster struct {
	mu         sync.RWMutex
	injections map[client.ObjectKey]*injection
	changes    uint64
	reads      map[client.ObjectKey][]source.Ref
	readers    map[source.Ref]sets.Set[client.ObjectKey]
}

func newRoster() *roster {
	return &roster{
		injections: map[client.ObjectKey]*injection{},
		reads:      map[client.ObjectKey][]source.Ref{},
		readers:    map[source.Ref]sets.Set[client.ObjectKey]{},
	}
}

func (r *roster) get(key client.ObjectKey) *injection {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.injections[key]
}

func (r *roster) keys() []client.ObjectKey {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Keys(r.injections))
}

// put stores a spec, and returns the one that it replaces, if any.
func (r *roster) put(in *injection) *injection {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.injections[in.key]
	if old != nil && old.uid == in.uid {
		in.last = old.last
	}
	r.injections[in.key] = in
	r.changes++
	return old
}

// add stores an injection, unless there is one with its key.
func (r *roster) add(in *injection) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.injections[in.key] != nil {
		return false
	}
	r.injections[in.key] = in
	r.changes++
	return true
}

func (r *roster) remove(key client.ObjectKey) *injection {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.injections[key]
	delete(r.injections, key)
	r.changes++
	return old
}

// publish stores a reading of the sources, unless its CAInjection is gone.
func (r *roster) publish(key client.ObjectKey, res *resolution) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.injections[key]; old != nil && old.uid == res.uid {
		next := *old
		next.last = res
		r.injections[key] = &next
	}
}

// bid is one injection's interest in a target.
type bid struct {
	*injection
	target.Selection
}

// precedes puts first the bid that gets a slot which both select.
func (b bid) precedes(other bid) int {
	return cmp.Or(cmp.Compare(b.class(), other.class()), b.created.Compare(other.created), cmp.Compare(b.key.String(), other.key.String()))
}

// class is lowest for a trusted namespace, and highest for an annotation.
func (b bid) class() int {
	switch {
	case b.selector.Tenant.Trusted:
		return 0
	case b.annotation():
		return 2
	}
	return 1
}

// concernedWith returns the injections that select or name the target.
func (r *roster) concernedWith(t *target.Target) []client.ObjectKey {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var keys []client.ObjectKey
	for key, in := range r.injections {
		if !in.selector.Select(t).Empty() || in.selector.Names(t) {
			keys = append(keys, key)
		}
	}
	return keys
}

// specChanges counts how often an injection came, changed or went.
func (r *roster) specChanges() uint64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.changes
}

// addRead notes that a CAInjection reads an object.
func (r *roster) addRead(key client.ObjectKey, ref source.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.readers[ref] == nil {
		r.readers[ref] = sets.New[client.ObjectKey]()
	}
	if !r.readers[ref].Has(key) {
		r.readers[ref].Insert(key)
		r.reads[key] = append(r.reads[key], ref)
	}
}

// keepReads forgets all other objects that a CAInjection has read.
func (r *roster) keepReads(key client.ObjectKey, refs []source.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ref := range r.reads[key] {
		if !slices.Contains(refs, ref) && r.readers[ref].Delete(key).Len() == 0 {
			delete(r.readers, ref)
		}
	}
	if r.reads[key] = refs; len(refs) == 0 {
		delete(r.reads, key)
	}
}

func (r *roster) readersOf(ref source.Ref) []client.ObjectKey {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.readers[ref].UnsortedList()
}

func (r *roster) readersOfKind(kind string) []client.ObjectKey {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var keys []client.ObjectKey
	for ref, readers := range r.readers {
		if ref.Kind == kind {
			keys = append(keys, readers.UnsortedList()...)
		}
	}
	return keys
}
