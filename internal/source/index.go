package source

import (
	"sync"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	byObject   = "object"
	byResource = "resource"
)

// Reader is the key of something that reads sources. Its text must be unique.
type Reader interface {
	String() string
}

// Index finds the readers of an object. The zero value is empty.
type Index[K Reader] struct {
	once    sync.Once
	indexer toolscache.ThreadSafeStore
}

type reads[K Reader] struct {
	reader K
	refs   []Ref
}

func (i *Index[K]) store() toolscache.ThreadSafeStore {
	i.once.Do(func() {
		by := func(value func(Ref) string) toolscache.TypedIndexFunc[reads[K]] {
			return func(r reads[K]) (values []string, _ error) {
				for _, ref := range r.refs {
					values = append(values, value(ref))
				}
				return values, nil
			}
		}
		i.indexer = toolscache.NewThreadSafeStore(toolscache.TypedIndexersToIndexers(toolscache.TypedIndexers[reads[K]]{
			byObject:   by(objectValue),
			byResource: by(func(ref Ref) string { return ref.Resource.Kind }),
		}), toolscache.Indices{})
	})
	return i.indexer
}

func objectValue(ref Ref) string { return ref.Resource.Kind + "/" + ref.ObjectKey.String() }

// Set replaces what a reader reads.
func (i *Index[K]) Set(reader K, refs ...Ref) {
	if len(refs) == 0 {
		i.store().Delete(reader.String())
	} else {
		i.store().Update(reader.String(), reads[K]{reader, refs})
	}
}

// Readers returns those who read an object or, if its key is zero, any of its kind.
func (i *Index[K]) Readers(ref Ref) []K {
	index, value := byObject, objectValue(ref)
	if ref.ObjectKey == (client.ObjectKey{}) {
		index, value = byResource, ref.Resource.Kind
	}
	items, _ := i.store().ByIndex(index, value) // fails only for an unknown index
	if index == byObject && ref.Resource.ClusterScoped {
		ofAny, _ := i.store().ByIndex(byObject, objectValue(Ref{ref.Resource, client.ObjectKey{Name: anyName}}))
		items = append(items, ofAny...)
	}
	var readers []K
	for _, item := range items {
		if r, ok := item.(reads[K]); ok {
			readers = append(readers, r.reader)
		}
	}
	return readers
}
