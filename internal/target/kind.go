// Package target describes the objects that take a caBundle, and their slots.
package target

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
)

// Kind says where one kind of target keeps its slots.
type Kind struct {
	Name     string
	Short    string
	Resource schema.GroupVersionResource

	ownership.Layout

	// Optional is set if a cluster may lack the kind.
	Optional bool
	// PatchOnly is set if its schema may make an apply replace more than the caBundle.
	PatchOnly bool
	// Unguarded is set if no admission policy of ours covers it.
	Unguarded bool

	// blocked matches what the API server says to an upgrade that a claim or a bundle blocks. It is nil if that is unknown.
	blocked *regexp.Regexp
	// noSlot is why an object of this kind has no slot.
	noSlot Skip
	// refuses tells why a config takes no caBundle, if it does not.
	refuses func(config map[string]any) *Skip
}

// Skip is why a target, or part of it, takes no bundle.
type Skip struct {
	Reason  string
	Message string
	// Fails is set if that is a mistake, and not what an upgrade may ask for.
	Fails bool
	// Service is the one that it calls all the same, if any.
	Service types.NamespacedName
}

// The kinds of target.
var (
	CRD = &Kind{
		Name:     "CustomResourceDefinition",
		Short:    "crd",
		Resource: v1("apiextensions.k8s.io", "customresourcedefinitions"),
		Layout: ownership.Layout{
			Config:     []string{"spec", "conversion", "webhook", "clientConfig"},
			BetaConfig: []string{"spec", "conversion", "webhookClientConfig"},
			Roots:      [][]string{{"spec", "conversion"}},
			Required:   [][]string{{"spec", "conversion", "strategy"}, {"spec", "conversion", "webhook", "conversionReviewVersions"}},
		},
		blocked: regexp.MustCompile(`spec\.conversion[\w.]*: (Required value|Forbidden)`),
		noSlot:  Skip{Reason: v1alpha1.NoConversionWebhookReason, Message: "it has no conversion webhook"},
	}
	Validating = webhookConfiguration("ValidatingWebhookConfiguration")
	Mutating   = webhookConfiguration("MutatingWebhookConfiguration")
	APIService = &Kind{
		Name:     "APIService",
		Short:    "apiservice",
		Resource: v1("apiregistration.k8s.io", "apiservices"),
		Layout:   ownership.Layout{Config: []string{"spec"}, Roots: [][]string{{"spec", "service"}, {"spec", BundleField}}},
		blocked:  regexp.MustCompile(`spec\.service[\w.]*: Required value|may not be true if caBundle is present|local APIServices may not have a caBundle`),
		refuses:  apiServiceRefuses,
	}
)

func webhookConfiguration(name string) *Kind {
	return &Kind{
		Name:     name,
		Short:    strings.ToLower(strings.TrimSuffix(name, "WebhookConfiguration")),
		Resource: v1("admissionregistration.k8s.io", strings.ToLower(name)+"s"),
		Layout:   ownership.Layout{List: "webhooks", Config: []string{"clientConfig"}, Required: [][]string{{"sideEffects"}, {"admissionReviewVersions"}}},
		blocked:  regexp.MustCompile(`webhooks\[\d+\][\w.]*: Required value`),
		noSlot:   Skip{Reason: v1alpha1.WebhookNotFoundReason, Message: "it has no webhooks"},
	}
}

func apiServiceRefuses(spec map[string]any) *Skip {
	switch {
	case spec["service"] == nil:
		return &Skip{Reason: v1alpha1.LocalAPIServiceReason, Message: "it calls no Service"}
	case spec["insecureSkipTLSVerify"] == true:
		return &Skip{
			Reason: v1alpha1.InsecureAPIServiceReason, Service: addressOf(spec).Service,
			Message: "it sets insecureSkipTLSVerify, which rules out a caBundle; remove that from its manifest to have its server verified",
		}
	}
	return nil
}

func v1(group, resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}
}

// GVK returns the kind with its group and version.
func (k *Kind) GVK() schema.GroupVersionKind {
	return k.Resource.GroupVersion().WithKind(k.Name)
}

// New returns an empty object of this kind.
func (k *Kind) New() *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(k.GVK())
	return u
}

// answersTo reports whether a user could mean this kind by that name.
func (k *Kind) answersTo(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), "."+k.Resource.Group)
	return slices.Contains([]string{k.Short, k.Short + "s", strings.ToLower(k.Name), k.Resource.Resource}, name)
}

// CRD names the definition of an optional kind.
func (k *Kind) CRD() Ref { return Ref{Kind: CRD, Name: k.Resource.GroupResource().String()} }

// Object names the kind itself, where a key is needed.
func (k *Kind) Object() types.NamespacedName { return types.NamespacedName{Name: k.Name} }
