package source

import (
	"context"
	"slices"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
)

// kind is one kind of source.
type kind struct {
	// field is its name in an entry of spec.sources.
	field string
	isSet func(v1alpha1.Source) bool
	load  func(*reading, context.Context, entry) (bundle.Input, error)
}

// kinds feeds validation and loading.
var kinds = []kind{
	{"secret", func(s v1alpha1.Source) bool { return s.Secret != nil }, (*reading).secret},
	{"configMap", func(s v1alpha1.Source) bool { return s.ConfigMap != nil }, (*reading).configMap},
	{"certificate", func(s v1alpha1.Source) bool { return s.Certificate != nil }, (*reading).certificate},
	{"inline", func(s v1alpha1.Source) bool { return s.Inline != "" }, (*reading).inline},
	{"selfSigned", func(s v1alpha1.Source) bool { return s.SelfSigned != nil }, (*reading).selfSigned},
	{"clusterTrustBundle", func(s v1alpha1.Source) bool { return s.ClusterTrustBundle != nil }, (*reading).trustBundle},
}

// entry is an entry of spec.sources.
type entry struct {
	v1alpha1.Source

	index int
}

// kindsOf returns one kind for a valid source.
func kindsOf(s v1alpha1.Source) []kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return !k.isSet(s) })
}

// AnyName in a Ref stands for each object of a cluster-scoped kind.
const AnyName = "*"
