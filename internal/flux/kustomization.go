// Package flux reads Kustomizations and asks them to reconcile, without needing Flux's API module.
package flux

import (
	"context"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:roleName=cagraft-flux,groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=get;patch

// KustomizationKind is the kind that this package handles.
var KustomizationKind = schema.GroupVersionKind{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Kind: "Kustomization"}

// Kustomization is the little that cagraft needs of one.
type Kustomization struct {
	Force     bool
	Suspended bool
	Ready     bool
}

// Get reads a Kustomization.
func Get(ctx context.Context, c client.Reader, key client.ObjectKey) (Kustomization, error) {
	u := object(key)
	if err := c.Get(ctx, key, u); err != nil {
		return Kustomization{}, err
	}
	force, _, _ := unstructured.NestedBool(u.Object, "spec", "force")
	suspended, _, _ := unstructured.NestedBool(u.Object, "spec", "suspend")
	return Kustomization{force, suspended, conditions.IsTrue(conditions.UnstructuredGetter(u), meta.ReadyCondition)}, nil
}

// RequestReconcile does what 'flux reconcile' does.
func RequestReconcile(ctx context.Context, c client.Writer, key client.ObjectKey) error {
	body := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, meta.ReconcileRequestAnnotation, time.Now().Format(time.RFC3339Nano))
	return c.Patch(ctx, object(key), client.RawPatch(types.MergePatchType, body))
}

func object(key client.ObjectKey) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(KustomizationKind)
	u.SetNamespace(key.Namespace)
	u.SetName(key.Name)
	return u
}
