// Package endpoints finds the servers that the API server would reach at an address.
package endpoints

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

	"cagraft.dev/cagraft/internal/target"
)

// Found lists the servers behind an address.
type Found struct {
	// HostPorts has each server that may be called.
	HostPorts []string
	// Absence says why there is no server, and what to do about it.
	Absence string
	// Unready is set if the Service has an endpoint that is not ready now, but may become ready.
	Unready bool
	// Caveat is set if only some API servers can call these servers, and says why.
	Caveat string
}

// Find reads the Service and its EndpointSlices. An error means that the servers are unknown, and not that there are none.
func Find(ctx context.Context, c client.Reader, a target.Address) (Found, error) {
	if a.Service.Name == "" {
		return Found{HostPorts: []string{net.JoinHostPort(a.Host, a.Port)}}, nil
	}
	var service corev1.Service
	err := c.Get(ctx, a.Service, &service)
	switch {
	case apierrors.IsNotFound(err):
		return Found{Absence: fmt.Sprintf("Service %s does not exist; deploy it, or correct its name in the slot", a.Service)}, nil
	case err != nil:
		return Found{}, err
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return Found{HostPorts: []string{net.JoinHostPort(strings.TrimSuffix(service.Spec.ExternalName, "."), a.Port)}}, nil
	}
	port, exists := portName(&service, a.Port)
	if !exists {
		return Found{Absence: fmt.Sprintf("Service %s has no port %s; add it, or correct the port of the slot", a.Service, a.Port)}, nil
	}

	var list discoveryv1.EndpointSliceList
	err = c.List(ctx, &list, client.InNamespace(service.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service.Name})
	if err != nil {
		return Found{}, err
	}
	return behind(&service, port, list.Items), nil
}

// portName returns the name of a Service's TCP port, by which its EndpointSlices refer to that port.
func portName(service *corev1.Service, number string) (name string, exists bool) {
	for _, port := range service.Spec.Ports {
		if strconv.Itoa(int(port.Port)) == number && port.Protocol == corev1.ProtocolTCP {
			return port.Name, true
		}
	}
	return "", false
}

// behind returns the servers that a Service's EndpointSlices list for the named port.
func behind(service *corev1.Service, port string, listed []discoveryv1.EndpointSlice) Found {
	// The pods of a dual-stack Service are listed twice, and cagraft may have only one stack.
	all := slices.DeleteFunc(slices.Clone(listed), func(slice discoveryv1.EndpointSlice) bool {
		return len(service.Spec.IPFamilies) > 1 && string(slice.AddressType) != string(service.Spec.IPFamilies[0])
	})
	found := Found{HostPorts: choose(all, port, ready), Unready: len(choose(all, port, unready)) > 0}
	if len(found.HostPorts) == 0 {
		found.HostPorts = choose(all, port, draining)
		found.Caveat = "all endpoints of the Service are terminating, and an API server with --enable-aggregator-routing does not call terminating endpoints"
	}
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		found.Caveat = "only an API server with --enable-aggregator-routing can call a headless Service; give it a cluster IP"
	}
	if len(found.HostPorts) == 0 {
		found.Absence = fmt.Sprintf("Service %s has no ready endpoint; check its pods and its selector", client.ObjectKeyFromObject(service))
	}
	return found
}

func ready(c discoveryv1.EndpointConditions) bool { return ptr.Deref(c.Ready, true) }

func unready(c discoveryv1.EndpointConditions) bool {
	return !ready(c) && !ptr.Deref(c.Terminating, false)
}

// draining reports whether an endpoint is terminating but still serves. Such endpoints get the calls while no endpoint is ready.
func draining(c discoveryv1.EndpointConditions) bool {
	return ptr.Deref(c.Serving, false) && ptr.Deref(c.Terminating, false)
}

func choose(all []discoveryv1.EndpointSlice, name string, wanted func(discoveryv1.EndpointConditions) bool) []string {
	chosen := sets.New[string]()
	for _, slice := range all {
		for _, port := range slice.Ports {
			if ptr.Deref(port.Name, "") != name || port.Port == nil {
				continue
			}
			for _, endpoint := range slice.Endpoints {
				if wanted(endpoint.Conditions) && len(endpoint.Addresses) > 0 {
					chosen.Insert(net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(*port.Port))))
				}
			}
		}
	}
	return sets.List(chosen)
}
