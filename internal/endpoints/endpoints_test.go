package endpoints

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/internal/target"
)

func TestAURLNeedsNoLookup(t *testing.T) {
	for host, want := range map[string]string{"hook.example.com": "hook.example.com:8443", "::1": "[::1]:8443"} {
		NewWithT(t).Expect(Find(t.Context(), nil, target.Address{Host: host, Port: "8443"})).To(Equal(Found{HostPorts: []string{want}}))
	}
}

func TestPortName(t *testing.T) {
	service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{
		{Name: "quic", Port: 443, Protocol: corev1.ProtocolUDP},
		{Name: "https", Port: 443, Protocol: corev1.ProtocolTCP},
		{Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP},
	}}}
	for number, want := range map[string]string{"443": "https", "53": "", "8443": ""} {
		g := NewWithT(t)
		name, exists := portName(service, number)
		g.Expect(name).To(Equal(want), number)
		g.Expect(exists).To(Equal(want != ""), number)
	}
}

func TestBehind(t *testing.T) {
	const (
		first       = "{addresses: [10.0.0.1], conditions: {ready: true}}"
		second      = "{addresses: [10.0.0.2]}"
		starting    = "{addresses: [10.0.0.3], conditions: {ready: false}}"
		terminating = "{addresses: [10.0.0.4], conditions: {ready: false, serving: true, terminating: true}}"
		stopped     = "{addresses: [10.0.0.5], conditions: {ready: false, serving: false, terminating: true}}"
		ipv6        = "{addressType: IPv6, ports: [{name: https, port: 9443}], endpoints: [{addresses: ['fd00::1']}]}"
	)
	ipv4 := func(endpoints string) string {
		return "{addressType: IPv4, ports: [{name: metrics, port: 8080}, {name: https, port: 9443}], endpoints: [" + endpoints + "]}"
	}
	for name, test := range map[string]struct {
		spec, slices string
		want         []string
		wantUnready  bool
		// wantCaveat is a part of the caveat.
		wantCaveat string
	}{
		"ready is the default":       {slices: ipv4(second + "," + first), want: []string{"10.0.0.1:9443", "10.0.0.2:9443"}},
		"a pod is in two slices":     {slices: ipv4(first) + "," + ipv4(first), want: []string{"10.0.0.1:9443"}},
		"another pod is starting":    {slices: ipv4(first + "," + starting), want: []string{"10.0.0.1:9443"}, wantUnready: true},
		"another pod is terminating": {slices: ipv4(first + "," + terminating), want: []string{"10.0.0.1:9443"}},
		"all pods are terminating":   {slices: ipv4(terminating + "," + stopped), want: []string{"10.0.0.4:9443"}, wantCaveat: "are terminating"},
		"the Service is headless":    {spec: "{clusterIP: None}", slices: ipv4(first), want: []string{"10.0.0.1:9443"}, wantCaveat: "headless"},
		"IPv4 is the first family":   {spec: "{ipFamilies: [IPv4, IPv6]}", slices: ipv4(first) + "," + ipv6, want: []string{"10.0.0.1:9443"}},
		"IPv6 is the first family":   {spec: "{ipFamilies: [IPv6, IPv4]}", slices: ipv4(first) + "," + ipv6, want: []string{"[fd00::1]:9443"}},

		"there is no slice":          {},
		"the only pod is starting":   {slices: ipv4(starting), wantUnready: true},
		"an endpoint has no address": {slices: ipv4("{addresses: []}")},
		"the port has no number":     {slices: "{ports: [{name: https}], endpoints: [" + first + "]}"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "hook"}}
			var listed []discoveryv1.EndpointSlice
			g.Expect(yaml.UnmarshalStrict([]byte(cmp.Or(test.spec, "{}")), &service.Spec)).To(Succeed())
			g.Expect(yaml.UnmarshalStrict([]byte("["+test.slices+"]"), &listed)).To(Succeed())

			found := behind(service, "https", listed)
			g.Expect(found.HostPorts).To(HaveExactElements(test.want))
			g.Expect(found.Unready).To(Equal(test.wantUnready))
			if len(test.want) == 0 {
				g.Expect(found.Absence).To(HavePrefix("Service team/hook has no ready endpoint"))
				return
			}
			g.Expect(found.Absence).To(BeEmpty())
			g.Expect(found.Caveat).To(ContainSubstring(test.wantCaveat))
			g.Expect(found.Caveat == "").To(Equal(test.wantCaveat == ""))
		})
	}
}
