package cli

import (
	"strings"

	"github.com/fluxcd/pkg/runtime/leaderelection"

	"cagraft.dev/cagraft/internal/state"
)

// leaseName must never change: two versions with different locks would both
// lead during an upgrade.
const leaseName = "cagraft-leader-election"

// perShard adds a hash of --watch-label-selector to a name, so that each shard has its own name.
func (o *runOptions) perShard(name string) string {
	if o.watch.LabelSelector == "" {
		return name
	}
	return leaderelection.GenerateID(name, o.watch.LabelSelector)
}

// installation names this installation. A dot separates the namespace from the shard's hash: no
// namespace contains a dot, so the guard can split the name again.
func (o *runOptions) installation(namespace string) state.Installation {
	hash := strings.TrimPrefix(o.perShard(namespace), namespace)
	return state.Installation{Name: namespace + strings.Replace(hash, "-", ".", 1), Guard: o.guard}
}
