package reviews

import (
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Moves is a conversion between an old version and all later ones, in which fields have other paths.
type Moves struct {
	Old string
	// Paths has the later path of each field, by its old one.
	Paths map[string]string
}

// Move has /convert move these fields.
func (a *Answers) Move(moves Moves) { a.moves.Store(&moves) }

func (m Moves) apply(u *unstructured.Unstructured, apiVersion string) error {
	fromOld, toOld := path.Base(u.GetAPIVersion()) == m.Old, path.Base(apiVersion) == m.Old
	if fromOld == toOld {
		return nil
	}
	for old, later := range m.Paths {
		from, to := strings.Split(old, "."), strings.Split(later, ".")
		if toOld {
			from, to = to, from
		}
		value, found, _ := unstructured.NestedFieldNoCopy(u.Object, from...)
		if !found {
			continue
		}
		unstructured.RemoveNestedField(u.Object, from...)
		parent := from[:len(from)-1]
		if left, _, _ := unstructured.NestedMap(u.Object, parent...); len(left) == 0 {
			unstructured.RemoveNestedField(u.Object, parent...)
		}
		if err := unstructured.SetNestedField(u.Object, value, to...); err != nil {
			return err
		}
	}
	return nil
}
