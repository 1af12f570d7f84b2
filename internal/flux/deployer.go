// Package flux reads Kustomizations and HelmReleases and asks them to reconcile,
// without needing Flux's API modules.
package flux

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
)

// +kubebuilder:rbac:roleName=cagraft-flux,groups=kustomize.toolkit.fluxcd.io,resources=kustomizations,verbs=get;patch
// +kubebuilder:rbac:roleName=cagraft-flux,groups=helm.toolkit.fluxcd.io,resources=helmreleases,verbs=get;patch

// Kind is a kind of deployer that can be asked to reconcile.
type Kind struct {
	schema.GroupVersionKind
	// requests are the annotations that ask for that, when they get one new value.
	requests []string
}

// Kinds has them by the kind of a target.Origin.
var Kinds = map[string]*Kind{
	target.Kustomization: {
		schema.GroupVersionKind{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Kind: target.Kustomization},
		[]string{meta.ReconcileRequestAnnotation},
	},
	// One that has used up its retries stays stalled until their count is reset.
	target.HelmRelease: {
		schema.GroupVersionKind{Group: "helm.toolkit.fluxcd.io", Version: "v2", Kind: target.HelmRelease},
		[]string{meta.ReconcileRequestAnnotation, "reconcile.fluxcd.io/resetAt"},
	},
}

// Wake asks a deployer of one of the Kinds to try again, unless it is ready or suspended.
func Wake(ctx context.Context, c client.Client, origin target.Origin) (asked bool, err error) {
	u, err := get(ctx, c, origin)
	if err != nil {
		return false, err
	}
	if suspended, _, _ := unstructured.NestedBool(u.Object, "spec", "suspend"); suspended || conditions.IsTrue(conditions.UnstructuredGetter(u), meta.ReadyCondition) {
		return false, nil
	}
	annotations, token := map[string]string{}, time.Now().Format(time.RFC3339Nano)
	for _, key := range Kinds[origin.Kind].requests {
		annotations[key] = token
	}
	body, _ := json.Marshal(annotations) // strings cannot fail
	err = c.Patch(ctx, u, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":%s}}`, body)))
	return err == nil, err
}

// WakeCommand is Wake for a person with kubectl.
func WakeCommand(origin target.Origin) string {
	kind, token := Kinds[origin.Kind], time.Now().Unix()
	words := []string{"kubectl annotate --overwrite", target.KeptByFlux, "-n", origin.Namespace, strings.ToLower(kind.Kind) + "." + kind.Group, origin.Name}
	for _, key := range kind.requests {
		words = append(words, fmt.Sprintf("%s=%d", key, token))
	}
	return strings.Join(words, " ")
}

func get(ctx context.Context, c client.Reader, origin target.Origin) (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(Kinds[origin.Kind].GroupVersionKind)
	return u, c.Get(ctx, origin.NamespacedName, u)
}
