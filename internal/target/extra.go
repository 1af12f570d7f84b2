package target

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// ExtraKindForm is how an administrator describes a further kind.
const ExtraKindForm = "GROUP/VERSION/KIND[/PLURAL]=PATH"

var extraKind = regexp.MustCompile(`^([a-z0-9-]+(?:\.[a-z0-9-]+)+)/([a-z][a-z0-9-]*)/([A-Z][A-Za-z0-9]{0,62})(?:/([a-z][a-z0-9-]*))?=\.?([\w-]+(?:\.[\w-]+)*)$`)

// ParseKind makes the row of a cluster-scoped custom resource that has one slot.
func ParseKind(description string) (*Kind, error) {
	match := extraKind.FindStringSubmatch(strings.TrimSpace(description))
	if match == nil {
		return nil, errors.New("give " + ExtraKindForm + ", such as runtime.cluster.x-k8s.io/v1beta2/ExtensionConfig=spec.clientConfig.caBundle; the path cannot go through a list")
	}
	gvk, plural, path := schema.GroupVersionKind{Group: match[1], Version: match[2], Kind: match[3]}, match[4], strings.Split(match[5], ".")
	config := path[:len(path)-1]
	if len(config) == 0 || path[len(config)] != BundleField || config[0] == "metadata" || config[0] == "status" {
		return nil, fmt.Errorf("the path must lead to a field named %s outside metadata and status, such as spec.%[1]s", BundleField)
	}

	k := &Kind{
		Name: gvk.Kind, Short: strings.ToLower(gvk.Kind), Config: config, Extra: true, roots: [][]string{config},
		noSlot: Skip{v1alpha1.WebhookNotFoundReason, "it has no " + strings.Join(config, ".")},
	}
	if k.Resource, _ = meta.UnsafeGuessKindToResource(gvk); plural != "" {
		k.Resource.Resource = plural
	}
	if len(config) == 1 { // no upgrade drops the whole spec
		k.roots = [][]string{{config[0], "url"}, {config[0], "service"}, {config[0], BundleField}}
	}
	return k, nil
}

// ExtraKinds returns those that have been added.
func ExtraKinds() []*Kind { return Kinds[len(BuiltIn):] }

// AddKind extends the table. It is for the start of a process, before anything has read that.
func AddKind(k *Kind) error {
	if KindNamed(k.Name) != nil {
		return fmt.Errorf("there is a kind named %s already, and a CAInjection could not tell the two apart; give each kind once", k.Name)
	}
	Kinds = append(slices.Clone(Kinds), k)
	return nil
}

// CRD names the definition of an extra kind.
func (k *Kind) CRD() Ref { return Ref{CRD, k.Resource.GroupResource().String()} }
