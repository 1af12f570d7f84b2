// Package kube has the clients, informers, events and leader election. None of it uses
// discovery, which an APIService that lacks its bundle can break.
package kube

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/flux"
	"cagraft.dev/cagraft/internal/target"
)

// CAInjection is the kind of that name.
var CAInjection = v1alpha1.GroupVersion.WithKind(v1alpha1.CAInjectionKind)

// Scheme has the kinds that are read as Go types. Targets are unstructured.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(corev1.AddToScheme(scheme))
	utilruntime.Must(appsv1.AddToScheme(scheme))
	utilruntime.Must(coordinationv1.AddToScheme(scheme))
	utilruntime.Must(discoveryv1.AddToScheme(scheme))
	utilruntime.Must(certificatesv1.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	return scheme
}

// Mapper knows every kind that cagraft touches.
func Mapper(kinds target.Kinds) meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	mapper.Add(CAInjection, meta.RESTScopeNamespace)
	mapper.Add(coordinationv1.SchemeGroupVersion.WithKind("Lease"), meta.RESTScopeNamespace)
	mapper.Add(appsv1.SchemeGroupVersion.WithKind("Deployment"), meta.RESTScopeNamespace)
	for _, kind := range flux.Kinds {
		mapper.Add(kind.GroupVersionKind, meta.RESTScopeNamespace)
	}
	for _, resource := range slices.Concat(SourceResources, OptionalResources, ServerResources, []*Resource{InjectionTable}) {
		scope := meta.RESTScopeNamespace
		if resource.ClusterScoped {
			scope = meta.RESTScopeRoot
		}
		mapper.Add(resource.GroupVersionKind, scope)
	}
	for _, kind := range kinds {
		if kind.Keyed {
			continue // they are sources too
		}
		mapper.AddSpecific(kind.GVK(), kind.Resource, kind.GVK().GroupVersion().WithResource(strings.ToLower(kind.Name)), meta.RESTScopeRoot)
	}
	for _, policies := range AdmissionPolicies {
		mapper.Add(policies.GroupVersionKind, meta.RESTScopeRoot)
		mapper.Add(BindingsOf(policies).GroupVersionKind, meta.RESTScopeRoot)
	}
	return mapper
}

// NewClient returns a client without a cache.
func NewClient(config *rest.Config, kinds target.Kinds) (client.WithWatch, error) {
	general, err := client.NewWithWatch(config, client.Options{Scheme: Scheme(), Mapper: Mapper(kinds)})
	if err != nil {
		return nil, err
	}
	plain, err := NewRESTClient(config)
	return targetClient{general, plain, kinds}, err
}

// NewRESTClient returns a client for plain requests, whose errors are those of the API server.
func NewRESTClient(config *rest.Config) (*rest.RESTClient, error) {
	config = dynamic.ConfigFor(config)
	config.AcceptContentTypes = runtime.ContentTypeJSON
	config.WarningHandlerWithContext = log.NewKubeAPIWarningLogger(log.KubeAPIWarningLoggerOptions{}) // as controller-runtime's client has it
	return rest.UnversionedRESTClientFor(config)
}
