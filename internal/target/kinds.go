package target

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// Kinds lists the kinds of target.
type Kinds []*Kind

// BuiltIn has those that every cluster serves.
var BuiltIn = Kinds{CRD, Validating, Mutating, APIService}

// With returns the table with a further kind.
func (kinds Kinds) With(k *Kind) (Kinds, error) {
	if kinds.Named(k.Name) != nil || Keyed.Named(k.Name) != nil {
		return nil, fmt.Errorf("there is a kind named %s already, and a CAInjection could not tell the two apart; give each kind once", k.Name)
	}
	return append(slices.Clone(kinds), k), nil
}

// Named returns the kind of that name, or nil.
func (kinds Kinds) Named(name string) *Kind {
	return kinds.first(func(k *Kind) bool { return k.Name == name })
}

// RefOf names the target of a row of a status.
func (kinds Kinds) RefOf(row v1alpha1.TargetStatus) Ref {
	return Ref{kinds.Named(row.Kind), row.Name, row.Namespace}
}

// Meant returns the kind that a user could mean by that name, or nil.
func (kinds Kinds) Meant(name string) *Kind {
	return kinds.first(func(k *Kind) bool { return k.answersTo(name) })
}

// Optional returns those that a cluster may lack.
func (kinds Kinds) Optional() Kinds {
	return slices.DeleteFunc(slices.Clone(kinds), func(k *Kind) bool { return !k.Optional })
}

// From reduces an object of one of the kinds to a Target.
func (kinds Kinds) From(u *unstructured.Unstructured) (*Target, error) {
	kind := kinds.Named(u.GetKind())
	if kind == nil {
		return nil, fmt.Errorf("%s is not a kind that cagraft can inject into", u.GetKind())
	}
	return kind.From(u)
}

func (kinds Kinds) first(match func(*Kind) bool) *Kind {
	if i := slices.IndexFunc(kinds, match); i >= 0 {
		return kinds[i]
	}
	return nil
}
