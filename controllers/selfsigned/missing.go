package selfsigned

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/issuer"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

var errNoName = &source.Error{Reason: v1alpha1.TargetNotFoundReason, Err: errors.New(
	"cagraft cannot issue a certificate yet, because no selected slot calls a URL or a deployed Service in this namespace; deploy the target and its Service, or set selfSigned.dnsNames")}

// prepare sets the type and metadata of a Secret that is about to be created. It returns an error until the rest of
// the app is deployed, because a chart that ships the Secret would conflict with one that cagraft created first.
func (r *Reconciler) prepare(ctx context.Context, in *state.Injection, secret *corev1.Secret, want issuer.Request) error {
	shipped := r.remembered(in)
	if shipped == nil {
		obj := &v1alpha1.CAInjection{}
		if err := r.Client.Get(ctx, in.Key.ObjectKey, obj); err != nil {
			return err
		}
		shipped = describing(obj.Status.ShippedSecret, in)
	}
	switch {
	case r.deployed(ctx, in):
	case shipped != nil:
		return &source.Error{Reason: v1alpha1.SourceNotFoundReason, Err: fmt.Errorf(
			"the deployer has removed Secret %s and the targets; deploy them again, or delete the CAInjection", secret.Name)}
	case len(in.SelfSigned.DNSNames) == 0:
		return errNoName
	}
	issuer.Prepare(secret, shipped, want.Keys)
	return nil
}

// deployed reports whether the app is deployed, judging by its Services and slots. Helm and Flux create an app's
// Secrets before those objects, and delete the Secrets after them. A CRD that calls a Service proves nothing, because
// CRDs are created first and may outlive the app.
func (r *Reconciler) deployed(ctx context.Context, in *state.Injection) bool {
	for a := range r.State.Assignments(in) {
		for _, slot := range a.Slots {
			callsURL := slot.Host != ""
			callsOwnService := slot.Service.Namespace == in.Key.Namespace && slot.Kind != target.CRD
			if callsURL || callsOwnService {
				return true
			}
		}
	}
	return slices.ContainsFunc(r.services(in), func(service types.NamespacedName) bool { return r.Client.Get(ctx, service, &corev1.Service{}) == nil })
}

// services returns the Services in the injection's namespace that the injection names, or that its slots call.
func (r *Reconciler) services(in *state.Injection) []types.NamespacedName {
	services := sets.New(in.Selector.Services()...)
	for a := range r.State.Assignments(in) {
		for _, slot := range a.Slots {
			if slot.Service.Namespace == in.Key.Namespace {
				services.Insert(slot.Service)
			}
		}
	}
	return services.UnsortedList()
}

// remembered returns what this process has last seen of a shipped Secret, or nil.
func (r *Reconciler) remembered(in *state.Injection) *v1alpha1.ShippedSecret {
	last := r.State.Certificates.Get(in.Key)
	if last.Version.UID != in.Version.UID {
		return nil
	}
	return describing(last.Shipped, in)
}

// describing returns the description if it is of the Secret that the spec names now, and nil otherwise.
func describing(shipped *v1alpha1.ShippedSecret, in *state.Injection) *v1alpha1.ShippedSecret {
	if shipped == nil || shipped.Name != in.SelfSigned.SecretName {
		return nil
	}
	return shipped
}
