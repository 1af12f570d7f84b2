package probe

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
)

// +kubebuilder:rbac:roleName=cagraft-sources,groups="",resources=services,verbs=get;list;watch
// +kubebuilder:rbac:roleName=cagraft-sources,groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch

// The kinds that tell where a Service's servers are.
var (
	Service       = corev1.SchemeGroupVersion.WithKind("Service")
	EndpointSlice = discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice")
)

// settledError is a cause that trying again will not change. A watch, or the interval, tells when it has.
type settledError string

func (e settledError) Error() string { return string(e) }

// endpoints returns host:port of each server that the API server may reach at an
// address. unready is set if a further one may come back.
func (p *Prober) endpoints(ctx context.Context, a target.Address) (_ []string, unready bool, _ error) {
	if a.Service.Name == "" {
		return []string{net.JoinHostPort(a.Host, a.Port)}, false, nil
	}
	var service corev1.Service
	if err := p.read(ctx, Service, a, p.Client.Get(ctx, a.Service, &service)); err != nil {
		return nil, false, err
	}
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return []string{net.JoinHostPort(strings.TrimSuffix(service.Spec.ExternalName, "."), a.Port)}, false, nil
	}
	i := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return strconv.Itoa(int(port.Port)) == a.Port && port.Protocol == corev1.ProtocolTCP
	})
	if i < 0 {
		return nil, false, settledError(fmt.Sprintf("Service %s has no port %s", a.Service, a.Port))
	}

	var list discoveryv1.EndpointSliceList
	err := p.Client.List(ctx, &list, client.InNamespace(service.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service.Name})
	if err := p.read(ctx, EndpointSlice, a, err); err != nil {
		return nil, false, err
	}
	ready := sets.New[string]()
	for _, slice := range list.Items {
		// The pods of a dual-stack Service are listed twice, and cagraft may have only one stack.
		if len(service.Spec.IPFamilies) < 2 || string(slice.AddressType) == string(service.Spec.IPFamilies[0]) {
			ready.Insert(readyEndpoints(slice, service.Spec.Ports[i].Name)...)
			unready = unready || slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
				return !ptr.Deref(e.Conditions.Ready, true) && !ptr.Deref(e.Conditions.Terminating, false)
			})
		}
	}
	if len(ready) == 0 {
		return nil, unready, settledError(fmt.Sprintf("Service %s has no ready endpoint", a.Service))
	}
	return sets.List(ready), unready, nil
}

func readyEndpoints(slice discoveryv1.EndpointSlice, portName string) (ready []string) {
	for _, port := range slice.Ports {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(port.Name, "") == portName && port.Port != nil && ptr.Deref(endpoint.Conditions.Ready, true) && len(endpoint.Addresses) > 0 {
				ready = append(ready, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(*port.Port))))
			}
		}
	}
	return ready
}

// read takes the outcome of a request. A kind is watched only once it is known
// to be readable, since earlier releases' RBAC grants neither.
func (p *Prober) read(ctx context.Context, kind schema.GroupVersionKind, a target.Address, err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return settledError(fmt.Sprintf("cagraft has no permission to read kind %s in namespace %s (config/rbac grants it)", kind.Kind, a.Service.Namespace))
	case client.IgnoreNotFound(err) != nil:
		return fmt.Errorf("kind %s cannot be read: %w", kind.Kind, rootCause(err))
	}
	p.Watch(ctx, kind)
	if err != nil {
		return settledError(fmt.Sprintf("Service %s does not exist", a.Service))
	}
	return nil
}
