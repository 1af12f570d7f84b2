package target

import (
	"fmt"
	"strings"
)

// PlaceholderRemedy says how to keep a caBundle out of the target's manifest.
func (t *Target) PlaceholderRemedy() string {
	switch origin := t.Origin(); origin.Kind {
	case Kustomization:
		return "remove caBundle from the manifest, or patch it out in spec.patches of " + origin.String()
	case HelmRelease:
		return "patch caBundle out in spec.postRenderers of " + origin.String()
	case PlainHelm:
		return "remove caBundle from the chart of " + origin.String() + ", or patch it out with a post-renderer"
	}
	return "remove caBundle from the manifest"
}

// AnnotationRemedy says how to make a running cainjector let go. Git alone may
// not do it: the apply that would remove the annotation can be the blocked one.
func (t *Target) AnnotationRemedy() string {
	key := t.InjectorAnnotation()
	return fmt.Sprintf("remove the annotation %s from the manifest, and from the live object with '%s'", key, t.UnannotateCommand(key))
}

// UnannotateCommand removes an annotation from the live object.
func (t *Target) UnannotateCommand(key string) string {
	return fmt.Sprintf("kubectl annotate %s %s %s-", strings.ToLower(t.Kind.Name), t.Name, key)
}
