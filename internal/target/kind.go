// Package target describes the objects that take a caBundle: their slots, who
// claims those, and which of them a CAInjection selects and may write.
package target

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// Kind says where one kind of target keeps its slots.
type Kind struct {
	Name     string
	Short    string
	Resource schema.GroupVersionResource

	// Extra is set for a custom resource. It may be absent, no admission policy of
	// ours covers it, and its schema may make an apply replace more than the caBundle.
	Extra bool

	// List is the list whose named entries are the slots. Without one, the
	// object is its only slot.
	List string
	// Config is the path, within a slot, to the map that has the caBundle.
	Config []string

	// betaConfig replaces Config in managedFields written through v1beta1.
	betaConfig []string
	// roots are the fields that go with the slot, if it is no list entry.
	roots [][]string
	// required are the fields, beside its address, that a slot cannot be without.
	required [][]string
	// blocked matches what the API server says to an upgrade that a claim or a bundle blocks.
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
}

// The kinds of target.
var (
	CRD = &Kind{
		Name:       "CustomResourceDefinition",
		Short:      "crd",
		Resource:   v1("apiextensions.k8s.io", "customresourcedefinitions"),
		Config:     []string{"spec", "conversion", "webhook", "clientConfig"},
		betaConfig: []string{"spec", "conversion", "webhookClientConfig"},
		roots:      [][]string{{"spec", "conversion"}},
		required:   [][]string{{"spec", "conversion", "strategy"}, {"spec", "conversion", "webhook", "conversionReviewVersions"}},
		blocked:    regexp.MustCompile(`spec\.conversion[\w.]*: (Required value|Forbidden)`),
		noSlot:     Skip{v1alpha1.NoConversionWebhookReason, "it has no conversion webhook"},
	}
	Validating = webhookConfiguration("ValidatingWebhookConfiguration")
	Mutating   = webhookConfiguration("MutatingWebhookConfiguration")
	APIService = &Kind{
		Name:     "APIService",
		Short:    "apiservice",
		Resource: v1("apiregistration.k8s.io", "apiservices"),
		Config:   []string{"spec"},
		roots:    [][]string{{"spec", "service"}, {"spec", BundleField}},
		blocked:  regexp.MustCompile(`spec\.service[\w.]*: Required value|may not be true if caBundle is present|local APIServices may not have a caBundle`),
		refuses:  apiServiceRefuses,
	}

	BuiltIn = []*Kind{CRD, Validating, Mutating, APIService}
	// Kinds also has those of --extra-kind.
	Kinds = BuiltIn
)

func webhookConfiguration(name string) *Kind {
	return &Kind{
		Name:     name,
		Short:    strings.ToLower(strings.TrimSuffix(name, "WebhookConfiguration")),
		Resource: v1("admissionregistration.k8s.io", strings.ToLower(name)+"s"),
		List:     "webhooks",
		Config:   []string{"clientConfig"},
		required: [][]string{{"sideEffects"}, {"admissionReviewVersions"}},
		blocked:  regexp.MustCompile(`webhooks\[\d+\][\w.]*: Required value`),
		noSlot:   Skip{v1alpha1.WebhookNotFoundReason, "it has no webhooks"},
	}
}

func apiServiceRefuses(spec map[string]any) *Skip {
	switch {
	case spec["service"] == nil:
		return &Skip{v1alpha1.LocalAPIServiceReason, "it calls no Service"}
	case spec["insecureSkipTLSVerify"] == true:
		return &Skip{v1alpha1.InsecureAPIServiceReason, "it sets insecureSkipTLSVerify, which rules out a caBundle"}
	}
	return nil
}

func v1(group, resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}
}

// KindNamed returns the kind of that name, or nil.
func KindNamed(name string) *Kind {
	for _, k := range Kinds {
		if k.Name == name {
			return k
		}
	}
	return nil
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

// AnswersTo reports whether a user could mean this kind by that name.
func (k *Kind) AnswersTo(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), "."+k.Resource.Group)
	return slices.Contains([]string{k.Short, k.Short + "s", strings.ToLower(k.Name), k.Resource.Resource}, name)
}
