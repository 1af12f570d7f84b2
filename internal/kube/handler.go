package kube

import (
	"cmp"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// OnChange calls changed with nil as old for a new object, and as current for a deleted one.
func OnChange[T any](changed func(old, current *T)) toolscache.ResourceEventHandler {
	typed := func(object any) *T {
		if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		t, _ := object.(*T)
		return t
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(current any) { changed(nil, typed(current)) },
		UpdateFunc: func(old, current any) { changed(typed(old), typed(current)) },
		DeleteFunc: func(old any) { changed(typed(old), nil) },
	}
}

// OnChange names each object of the resource that has changed. An EndpointSlice goes by its Service.
func (r *Resource) OnChange(changed func(Ref)) toolscache.ResourceEventHandler {
	return OnChange(func(old, current *metav1.PartialObjectMetadata) {
		object := cmp.Or(current, old)
		ref := Ref{r, client.ObjectKeyFromObject(object)}
		if r == EndpointSlice {
			ref = Ref{Service, client.ObjectKey{Namespace: object.Namespace, Name: object.Labels[discoveryv1.LabelServiceName]}}
		}
		changed(ref)
	})
}
