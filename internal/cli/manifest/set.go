package manifest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

// injectorPrefix is what cainjector's annotations begin with.
const injectorPrefix = "cert-manager.io/inject-"

// Set is what files hold of interest.
type Set struct {
	// Kinds are those to take for targets.
	Kinds target.Kinds

	Targets    []Target
	Injections []*v1alpha1.CAInjection
	// Notes tell of what was passed over, and may have been meant as a target.
	Notes []string
	// secrets tells of each Secret whether it allows injection.
	secrets map[client.ObjectKey]bool
}

// Target is a target with its whole manifest.
type Target struct {
	*target.Target
	Object *unstructured.Unstructured
}

// Allows reports whether a Secret lets annotated targets use it. One that is not in the set is taken to.
func (s *Set) Allows(_ context.Context, secret client.ObjectKey) (bool, error) {
	allowed, known := s.secrets[secret]
	return allowed || !known, nil
}

// add takes an object, a List or an array. The items of a typed list may lack
// their kind. Whatever is no object, such as a values file, is passed over.
func (s *Set) add(file string, value any, defaultKind string) error {
	object, _ := value.(map[string]any)
	u := &unstructured.Unstructured{Object: object}
	kind := cmp.Or(u.GetKind(), defaultKind)
	items, isList := value.([]any)
	if !isList && s.Kinds.Named(kind) == nil {
		items, isList = object["items"].([]any) // as for kubectl, whatever the kind
	}
	if isList {
		for _, item := range items {
			if err := s.add(file, item, strings.TrimSuffix(kind, "List")); err != nil {
				return err
			}
		}
		return nil
	}
	if object == nil {
		return nil
	}
	quoteMetadata(object)
	known := s.Kinds.Named(kind)
	switch {
	// Another group may have a kind of the same name.
	case known != nil && (!known.Optional || u.GroupVersionKind().Group == known.Resource.Group):
		u.SetKind(kind)
		t, err := known.From(u)
		s.Targets = append(s.Targets, Target{t, u})
		return err
	case kind == kube.Secret.Kind:
		if s.secrets == nil {
			s.secrets = map[client.ObjectKey]bool{}
		}
		key := client.ObjectKeyFromObject(u)
		s.secrets[key] = s.secrets[key] || source.AllowsInjection(u)
	case kind == v1alpha1.CAInjectionKind:
		injection := &v1alpha1.CAInjection{}
		if err := json.Unmarshal(encode(object), injection); err != nil {
			s.Notes = append(s.Notes, fmt.Sprintf("%s: CAInjection %q is not valid, and is passed over: %v", file, u.GetName(), err))
		} else {
			s.Injections = append(s.Injections, injection)
		}
	case hasPartsOfATarget(encode(object)):
		s.Notes = append(s.Notes, fmt.Sprintf("%s: an object of kind %q, named %q, has parts of a target but is none; "+
			"correct its kind, or render it first if it is a patch or a template", file, kind, u.GetName()))
	}
	return nil
}

func encode(object map[string]any) []byte {
	encoded, _ := json.Marshal(object) // it was decoded from JSON
	return encoded
}

func hasPartsOfATarget(encoded []byte) bool {
	return bytes.Contains(encoded, []byte(injectorPrefix)) || bytes.Contains(encoded, []byte(`"clientConfig":{"`))
}

// quoteMetadata keeps one unquoted true from making all labels or annotations unreadable.
func quoteMetadata(object map[string]any) {
	metadata, _ := object["metadata"].(map[string]any)
	for _, field := range []string{"labels", "annotations"} {
		values, _ := metadata[field].(map[string]any)
		for key, value := range values {
			if value == nil {
				value = ""
			}
			values[key] = fmt.Sprint(value)
		}
	}
}
