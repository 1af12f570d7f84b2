package target

import (
	"slices"
	"strings"
)

const argoSyncOptions = "argocd.argoproj.io/sync-options"

// ForcedByArgoCD reports whether the target asks Argo CD to delete it, and create it again, when a sync is rejected as invalid.
func (t *Target) ForcedByArgoCD() bool {
	options := strings.Split(strings.ReplaceAll(t.Annotations[argoSyncOptions], " ", ""), ",")
	return slices.Contains(options, "Force=true")
}
