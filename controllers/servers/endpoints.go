package servers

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
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/target"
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
	if err := p.Client.Get(ctx, a.Service, &service); err != nil {
		return nil, false, readError(kube.Service, a, err)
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
	if err != nil {
		return nil, false, readError(kube.EndpointSlice, a, err)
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
		if ptr.Deref(port.Name, "") != portName || port.Port == nil {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) && len(endpoint.Addresses) > 0 {
				ready = append(ready, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(*port.Port))))
			}
		}
	}
	return ready
}

func readError(resource *kube.Resource, a target.Address, err error) error {
	switch {
	// An installation for a single namespace may serve a slot that calls into another.
	case apierrors.IsForbidden(err):
		return settledError(fmt.Sprintf("cagraft has no permission to read kind %s in namespace %s", resource.Kind, a.Service.Namespace))
	case apierrors.IsNotFound(err):
		return settledError(fmt.Sprintf("Service %s does not exist", a.Service))
	}
	return fmt.Errorf("kind %s cannot be read: %w", resource.Kind, rootCause(err))
}
