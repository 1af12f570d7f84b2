package cli

import (
	"strings"

	"github.com/fluxcd/pkg/runtime/leaderelection"

	"cagraft.dev/cagraft/internal/state"
)

// leaseName must never change: two versions with different locks would both
// lead during an upgrade.
const leaseName = "cagraft-leader-election"

// perShard sets a name apart for an installation that serves only some labels.
func (o *runOptions) perShard(name string) string {
	if o.watch.LabelSelector == "" {
		return name
	}
	return leaderelection.GenerateID(name, o.watch.LabelSelector)
}

// installation has a name from which the guard can tell the namespace, in which a dot cannot be.
func (o *runOptions) installation(namespace string) state.Installation {
	hash := strings.TrimPrefix(o.perShard(namespace), namespace)
	return state.Installation{Name: namespace + strings.Replace(hash, "-", ".", 1), Guard: o.guard}
}
