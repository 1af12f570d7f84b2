package target

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
)

// ExtraKindForm is how an administrator describes a further kind.
const ExtraKindForm = "GROUP/VERSION/KIND[/PLURAL]=PATH"

var extraKind = regexp.MustCompile(`^([a-z0-9-]+(?:\.[a-z0-9-]+)+)/([a-z][a-z0-9-]*)/([A-Z][A-Za-z0-9]{0,62})(?:/([a-z][a-z0-9-]*))?=\.?([\w-]+(?:\.[\w-]+)*)$`)

// ParseKind returns the Kind that an --extra-kind value describes: a cluster-scoped custom resource with one slot.
func ParseKind(description string) (*Kind, error) {
	match := extraKind.FindStringSubmatch(strings.TrimSpace(description))
	if match == nil {
		return nil, errors.New("give " + ExtraKindForm + ", such as runtime.cluster.x-k8s.io/v1beta2/ExtensionConfig=spec.clientConfig.caBundle; the path cannot go through a list")
	}
	gvk, plural, path := schema.GroupVersionKind{Group: match[1], Version: match[2], Kind: match[3]}, match[4], strings.Split(match[5], ".")
	config := path[:len(path)-1]
	outsideSpec := len(config) == 0 || config[0] == "metadata" || config[0] == "status"
	if outsideSpec || path[len(config)] != BundleField {
		return nil, fmt.Errorf("the path must lead to a field named %s outside metadata and status, such as spec.%[1]s", BundleField)
	}

	k := &Kind{
		Name: gvk.Kind, Short: strings.ToLower(gvk.Kind), Optional: true, PatchOnly: true, Unguarded: true,
		Layout: ownership.Layout{Config: config, Roots: [][]string{config}},
		noSlot: Skip{Reason: v1alpha1.WebhookNotFoundReason, Message: "it has no " + strings.Join(config, ".")},
	}
	k.Resource, _ = meta.UnsafeGuessKindToResource(gvk)
	if plural != "" {
		k.Resource.Resource = plural
	}
	if len(config) == 1 { // no upgrade drops the whole spec
		k.Roots = [][]string{{config[0], "url"}, {config[0], "service"}, {config[0], BundleField}}
	}
	return k, nil
}
