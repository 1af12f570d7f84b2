package diagnosis

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/selector"
	"cagraft.dev/cagraft/internal/target"
)

// Filter chooses the targets of a command.
type Filter struct {
	Kinds target.Kinds
	// Name may have wildcards. An empty one stands for all.
	Name     string
	Selector labels.Selector
}

// Matches reports whether the filter includes a target.
func (f Filter) Matches(t *target.Target) bool {
	return slices.Contains(f.Kinds, t.Kind) && f.Selector.Matches(labels.Set(t.Labels)) && selector.MatchWildcard(cmp.Or(f.Name, "*"), t.Name)
}

// Each visits the matching targets of one kind on the cluster.
func (f Filter) Each(ctx context.Context, c client.Reader, kind *target.Kind, visit func(*target.Target)) error {
	return kube.EachTarget(ctx, c, kind, f.Selector, func(t *target.Target) {
		if f.Matches(t) {
			visit(t)
		}
	})
}
