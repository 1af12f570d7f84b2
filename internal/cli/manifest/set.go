package manifest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
)

// injectorPrefix is what cainjector's annotations begin with.
const injectorPrefix = "cert-manager.io/inject-"

// Set is what files hold of interest.
type Set struct {
	// Kinds are those to take for targets.
	Kinds target.Kinds

	Targets    []Target
	Injections []*v1alpha1.CAInjection
	// Deployers are the Kustomizations and HelmReleases.
	Deployers []*unstructured.Unstructured
	// Notes tell of what was passed over, and may have been meant as a target.
	Notes []string
	// secrets tells of each Secret whether it allows injection.
	secrets map[client.ObjectKey]bool
	// referable has the Services and Certificates.
	referable sets.Set[kube.Ref]
}

// Target is a target with its whole manifest.
type Target struct {
	*target.Target
	Object *unstructured.Unstructured
}

// Allows reports whether a Secret lets annotated targets use it. A Secret that is not in the set is assumed to.
func (s *Set) Allows(_ context.Context, secret client.ObjectKey) (bool, error) {
	allowed, known := s.secrets[secret]
	return allowed || !known, nil
}

// Unrendered says that the files have Flux's deployers, whose objects are elsewhere, and how to get those. It is empty if they have none.
func (s *Set) Unrendered() string {
	counts := map[string]int{}
	for _, deployer := range s.Deployers {
		counts[deployer.GetKind()]++
	}
	releases, kustomizations := counts[ownership.HelmRelease], counts[ownership.Kustomization]
	if releases+kustomizations == 0 {
		return ""
	}
	return fmt.Sprintf("the objects of %s and %s are not rendered; pass the output of 'helm template --include-crds' with each release's chart and values, "+
		"and of 'flux build kustomization NAME --path DIR --kustomization-file FILE --dry-run'", text.Count(releases, ownership.HelmRelease), text.Count(kustomizations, ownership.Kustomization))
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
	known, group := s.Kinds.Named(kind), u.GroupVersionKind().Group
	if s.referable == nil {
		s.secrets, s.referable = map[client.ObjectKey]bool{}, sets.New[kube.Ref]()
	}
	if _, labelled := u.GetLabels()[v1alpha1.InjectKeyLabel]; labelled && group == "" {
		known = cmp.Or(known, target.Keyed.Named(kind))
	}
	if kind == kube.Secret.Kind {
		key := client.ObjectKeyFromObject(u)
		s.secrets[key] = s.secrets[key] || source.AllowsInjection(u)
	}
	// Another group may have a kind of the same name.
	if known != nil && known.Optional && group != known.Resource.Group {
		known = nil
	}
	switch {
	case known != nil:
		u.SetKind(kind)
		t, err := known.From(u)
		s.Targets = append(s.Targets, Target{t, u})
		return err
	case kind == kube.Secret.Kind:
	case kind == v1alpha1.CAInjectionKind:
		injection := &v1alpha1.CAInjection{}
		if err := json.Unmarshal(encode(object), injection); err != nil {
			s.Notes = append(s.Notes, fmt.Sprintf("%s: CAInjection %q is not valid, and is ignored: %v", file, u.GetName(), err))
		} else {
			s.Injections = append(s.Injections, injection)
		}
	case kind == kube.Service.Kind && group == "":
		s.referable.Insert(kube.Ref{Resource: kube.Service, ObjectKey: client.ObjectKeyFromObject(u)})
	case kind == kube.Certificate.Kind && group == kube.Certificate.Group:
		s.referable.Insert(kube.Ref{Resource: kube.Certificate, ObjectKey: client.ObjectKeyFromObject(u)})
	case flux.Kinds[kind] != nil && group == flux.Kinds[kind].Group:
		u.SetKind(kind)
		// Decoding it again turns whole numbers into integers, as they come from the API server.
		if err := u.UnmarshalJSON(encode(object)); err != nil {
			return err
		}
		s.Deployers = append(s.Deployers, u)
	case group == "kustomize.config.k8s.io", strings.HasPrefix(strings.ToLower(filepath.Base(file)), "kustomization.") && kind == "":
	case hasPartsOfATarget(encode(object)):
		s.Notes = append(s.Notes, fmt.Sprintf("%s: an object of kind %q, named %q, has fields or annotations of a target, but its kind is not a target's; "+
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
