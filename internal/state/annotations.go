package state

import (
	"slices"
	"time"

	"cagraft.dev/cagraft/internal/target"
)

// Annotations says which of cainjector's are served, and how. The zero value serves none.
type Annotations struct {
	Enabled bool
	// Namespace, if set, is the only one whose sources are served.
	Namespace         string
	IgnoredNamespaces []string
	Overlap           time.Duration
}

// Serves reports whether an annotation is to become an injection. A malformed
// one does, so that its problem is reported.
func (a Annotations) Serves(reference target.Reference) bool {
	if !a.Enabled || reference == (target.Reference{}) {
		return false
	}
	source, _ := reference.Object()
	if source.Namespace == "" {
		return true
	}
	watched := a.Namespace == "" || a.Namespace == source.Namespace
	return watched && !slices.Contains(a.IgnoredNamespaces, source.Namespace)
}
