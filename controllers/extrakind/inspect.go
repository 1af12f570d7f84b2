package extrakind

import (
	"context"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
)

// inspect reads the kind's CRD, and returns its problem, if it has one.
func (r *Reconciler) inspect(ctx context.Context, kind *target.Kind) (problem string, err error) {
	u, crd := target.CRD.New(), apiextensionsv1.CustomResourceDefinition{}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: kind.CRD().Name}, u); err != nil {
		return "", err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &crd); err != nil {
		return "", err
	}
	return problemWith(kind, &crd), nil
}

// problemWith returns why a CRD rules out a watch of the kind, or "" if the kind can be watched.
func problemWith(kind *target.Kind, crd *apiextensionsv1.CustomResourceDefinition) string {
	served := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Served && v.Name == kind.Resource.Version
	})
	path := slices.Concat(kind.Config, []string{target.BundleField})
	switch {
	case crd.Spec.Names.Kind != kind.Name:
		return "its CRD defines the kind " + crd.Spec.Names.Kind + "; correct --extra-kind"
	case crd.Spec.Scope != apiextensionsv1.ClusterScoped:
		return "it is namespaced, and only a cluster-scoped kind can be a target; drop its --extra-kind"
	case served < 0:
		return "its CRD does not serve " + kind.Resource.Version + "; correct --extra-kind"
	case !allows(crd.Spec.Versions[served].Schema, path):
		return "its schema has no " + strings.Join(path, ".") + "; correct --extra-kind"
	}
	return ""
}

// allows reports whether an object can have a field at that path.
func allows(validation *apiextensionsv1.CustomResourceValidation, path []string) bool {
	if validation == nil || validation.OpenAPIV3Schema == nil {
		return true
	}
	schema := *validation.OpenAPIV3Schema
	for _, name := range path {
		property, found := schema.Properties[name]
		if !found {
			return schema.AdditionalProperties != nil || ptr.Deref(schema.XPreserveUnknownFields, false)
		}
		schema = property
	}
	return true
}
