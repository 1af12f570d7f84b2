// Package flux reads Kustomizations and HelmReleases and asks them to reconcile,
// without needing Flux's API modules.
package flux

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/digest"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/storage"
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

// Kinds is keyed by the Kind of an ownership.Origin.
var Kinds = map[string]*Kind{
	ownership.Kustomization: {
		schema.GroupVersionKind{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Kind: ownership.Kustomization},
		[]string{meta.ReconcileRequestAnnotation},
	},
	// A HelmRelease that has used up its retries stays stalled until their count is reset.
	ownership.HelmRelease: {
		schema.GroupVersionKind{Group: "helm.toolkit.fluxcd.io", Version: "v2", Kind: ownership.HelmRelease},
		[]string{meta.ReconcileRequestAnnotation, "reconcile.fluxcd.io/resetAt"},
	},
}

// Deployer is a Kustomization or a HelmRelease.
type Deployer struct {
	ownership.Origin
	object *unstructured.Unstructured
}

// Get reads a deployer of one of the Kinds.
func Get(ctx context.Context, c client.Reader, origin ownership.Origin) (Deployer, error) {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(Kinds[origin.Kind].GroupVersionKind)
	err := c.Get(ctx, origin.NamespacedName, u)
	return Deployer{origin, u}, err
}

// Each visits all deployers of the cluster. A kind that it does not serve has none.
func Each(ctx context.Context, c client.Reader, visit func(Deployer)) error {
	for _, kind := range slices.Sorted(maps.Keys(Kinds)) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(Kinds[kind].GroupVersionKind)
		if err := c.List(ctx, list); client.IgnoreNotFound(err) != nil {
			return err
		}
		for _, u := range list.Items {
			visit(Deployer{ownership.Origin{Kind: kind, NamespacedName: client.ObjectKeyFromObject(&u)}, &u})
		}
	}
	return nil
}

// Progressing reports whether an attempt is under way, whose outcome is still to come.
func (d Deployer) Progressing() bool {
	ready := conditions.Get(conditions.UnstructuredGetter(d.object), meta.ReadyCondition)
	return ready != nil && ready.Status == metav1.ConditionUnknown && !d.flag("spec", "suspend")
}

// failure returns the error of its last attempt, if that failed and it is not suspended.
func (d Deployer) failure() string {
	status := conditions.UnstructuredGetter(d.object)
	if d.flag("spec", "suspend") || !conditions.IsFalse(status, meta.ReadyCondition) {
		return ""
	}
	// After a rollback, only Released has the error of a HelmRelease.
	return conditions.GetMessage(status, meta.ReadyCondition) + "\n" + conditions.GetMessage(status, "Released")
}

// Rejections returns the rejections in the error of its last attempt that are typical of a blocked upgrade.
func (d Deployer) Rejections(kinds target.Kinds) []target.Rejection {
	return kinds.RejectionsIn(d.failure())
}

// Blocked returns the targets of its Rejections.
func (d Deployer) Blocked(kinds target.Kinds) []target.Ref {
	var refs []target.Ref
	for _, rejection := range d.Rejections(kinds) {
		refs = append(refs, rejection.Ref)
	}
	return refs
}

// unconvertible is the API server's answer to an apply, if the object's managedFields name a version that its CRD has lost.
var unconvertible = regexp.MustCompile(`request to convert CR (?:to|from) an invalid group/version: ([a-z0-9.-]+)/([a-z0-9-]+)`)

// RemovedVersion returns the version of a CRD over which its last attempt failed in that way, if it did.
func (d Deployer) RemovedVersion(crd *target.Target) string {
	failure := d.failure()
	// kustomize-controller names the object as Kind/name, and Helm as Kind=Kind.
	namesTheKind := strings.Contains(failure, crd.Versions.Kind+"/") || strings.Contains(failure, "Kind="+crd.Versions.Kind+":")
	for _, match := range unconvertible.FindAllStringSubmatch(failure, -1) {
		if namesTheKind && match[1] == storage.GroupOf(crd.Name) && crd.Versions.Get(match[2]).Name == "" {
			return match[2]
		}
	}
	return ""
}

// Attempt is a token for what it last tried, and for what blocked that.
func (d Deployer) Attempt(rejections []target.Rejection) string {
	attempt := []string{
		d.text("status", "lastAttemptedRevision"), d.text("status", "lastAttemptedRevisionDigest"),
		d.text("status", "lastAttemptedConfigDigest"), fmt.Sprint(d.object.GetGeneration()),
	}
	for _, rejection := range rejections {
		attempt = append(attempt, rejection.String(), rejection.Version)
	}
	return fmt.Sprintf("cagraft-%.8x", digest.Of(attempt))
}

// Wake asks it to try again, unless it has been asked with that token.
func (d Deployer) Wake(ctx context.Context, c client.Writer, token string) (asked bool, err error) {
	// Whoever deploys it may have taken the annotation away, so the status counts too.
	if token == d.object.GetAnnotations()[meta.ReconcileRequestAnnotation] || token == d.text("status", "lastHandledReconcileAt") {
		return false, nil
	}
	annotations := map[string]string{}
	for _, key := range Kinds[d.Kind].requests {
		annotations[key] = token
	}
	body, _ := json.Marshal(annotations) // strings cannot fail
	err = c.Patch(ctx, d.object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":%s}}`, body)))
	return err == nil, err
}

func (d Deployer) flag(path ...string) bool {
	value, _, _ := unstructured.NestedBool(d.object.Object, path...)
	return value
}

func (d Deployer) text(path ...string) string {
	value, _, _ := unstructured.NestedString(d.object.Object, path...)
	return value
}

// WakeCommand is Wake for a person with kubectl.
func WakeCommand(origin ownership.Origin) string {
	kind, token := Kinds[origin.Kind], time.Now().Unix()
	words := []string{"kubectl annotate --overwrite", target.KeptByFlux, "-n", origin.Namespace, strings.ToLower(kind.Kind) + "." + kind.Group, origin.Name}
	for _, key := range kind.requests {
		words = append(words, fmt.Sprintf("%s=%d", key, token))
	}
	return strings.Join(words, " ")
}
