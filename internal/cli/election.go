package cli

import "github.com/fluxcd/pkg/runtime/leaderelection"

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
