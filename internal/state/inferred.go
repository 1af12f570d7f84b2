package state

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

// Inferred is a CAInjection as a command sees it. Only the controller knows whether it
// trusts the namespace, so that is inferred from what the controller has done.
type Inferred struct {
	// Injection is what it is without that trust.
	*Injection
	Object *v1alpha1.CAInjection

	trusted *Injection
}

// Infer compiles a CAInjection both ways.
func Infer(obj *v1alpha1.CAInjection) Inferred {
	return Inferred{Injection: Compile(obj, nil), Object: obj, trusted: Compile(obj, []string{obj.Namespace})}
}

// InferAnnotation stands for an annotation, which needs no trust and has no status.
func InferAnnotation(reference target.Reference) Inferred {
	in := FromAnnotation(reference)
	return Inferred{Injection: in, Object: &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Generation: -1}}, trusted: in}
}

// For returns the injection as the controller must have it, going by its dealings with a target.
func (in Inferred) For(t *target.Target) *Injection {
	mayWrite := func(slot target.Slot) bool { return in.Selector.Tenant.MayWrite(t, slot) }
	servedBeyondTheRule := func(slot target.Slot) bool {
		probed := slices.ContainsFunc(in.Object.Status.Servers, func(s v1alpha1.ServerStatus) bool { return s.Address == slot.HostPort() })
		marked := slot.Mark.InjectedBy == in.Key.InjectedBy() && slot.Mark.State != target.Released && !slot.Moved()
		served := probed || marked
		return served && !mayWrite(slot)
	}
	injectedBeyondTheRule := in.Row(t).State == v1alpha1.TargetInjected && !slices.ContainsFunc(t.Slots, mayWrite)
	if injectedBeyondTheRule || slices.ContainsFunc(t.Slots, servedBeyondTheRule) {
		return in.trusted
	}
	return in.Injection
}

// Row returns what the status says of a target, if it lists that.
func (in Inferred) Row(t *target.Target) v1alpha1.TargetStatus {
	for _, row := range in.Object.Status.Targets {
		if row.Kind == t.Kind.Name && row.Namespace == t.Namespace && row.Name == t.Name {
			return row
		}
	}
	return v1alpha1.TargetStatus{}
}
