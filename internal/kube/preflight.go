package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
)

const preflightTimeout = 30 * time.Second

// Preflight tries each watch of the controller, in one namespace or in all,
// and names whatever is missing. An informer would only retry in silence. It
// asks for no access review, because a broken webhook could refuse that.
func Preflight(ctx context.Context, c client.WithWatch, namespace string, resources []*Resource) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()

	kinds := []schema.GroupVersionKind{CAInjection}
	for _, resource := range resources {
		kinds = append(kinds, resource.GroupVersionKind)
	}
	for _, kind := range target.BuiltIn {
		kinds = append(kinds, kind.GVK())
	}
	var errs []error
	for _, gvk := range kinds {
		err := tryWatch(ctx, c, gvk, namespace)
		switch {
		case err == nil:
		case apierrors.IsNotFound(err) && gvk == CAInjection:
			errs = append(errs, errors.New("the CRD cainjections.cagraft.dev is not installed; run 'kubectl apply -k config/crd'"))
		case apierrors.IsForbidden(err):
			errs = append(errs, fmt.Errorf("cagraft lacks a permission that config/rbac grants; apply that directory: %w", err))
		default:
			return fmt.Errorf("cannot watch kind %s; check the kubeconfig and the API server: %w", gvk.Kind, err)
		}
	}
	return errors.Join(errs...)
}

func tryWatch(ctx context.Context, c client.WithWatch, gvk schema.GroupVersionKind, namespace string) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	if err := c.List(ctx, list, client.InNamespace(namespace), client.Limit(1)); err != nil {
		return err
	}
	w, err := c.Watch(ctx, list, &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})
	if err != nil {
		return err
	}
	w.Stop()
	return nil
}
