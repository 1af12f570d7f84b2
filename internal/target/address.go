package target

import (
	"cmp"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unique"

	"k8s.io/apimachinery/pkg/types"
)

const httpsPort = "443"

// apiServer is the API server's own Service. Many manifests use it as a placeholder, and it belongs to no tenant.
var apiServer = types.NamespacedName{Namespace: "default", Name: "kubernetes"}

// Address is the server that a slot calls: a Service, or else the host of a URL.
// It is zero for a slot of an extra kind that has neither.
type Address struct {
	Service    types.NamespacedName
	Host, Port string
}

func addressOf(config map[string]any) Address {
	if service, ok := config["service"].(map[string]any); ok {
		a := Address{Service: types.NamespacedName{Namespace: stringAt(service, "namespace"), Name: stringAt(service, "name")}, Port: httpsPort}
		if port, ok := service["port"].(int64); ok {
			a.Port = strconv.FormatInt(port, 10)
		}
		return a
	}
	parsed, err := url.Parse(stringAt(config, "url"))
	if err != nil || parsed.Scheme != "https" {
		return Address{}
	}
	// The API server sends a host as it is, but names are compared without case.
	return Address{Host: strings.ToLower(parsed.Hostname()), Port: cmp.Or(parsed.Port(), httpsPort)}
}

// ServerName is what the API server wants the serving certificate to be valid for.
func (a Address) ServerName() string {
	if a.Service.Name == "" {
		return a.Host
	}
	return a.Service.Name + "." + a.Service.Namespace + ".svc"
}

// NeedsBundle reports whether it is a Service that the API server cannot verify by itself.
func (a Address) NeedsBundle() bool { return a.Service.Name != "" && a.Service != apiServer }

// HostPort is the address as a status and a message show it.
func (a Address) HostPort() string {
	if a == (Address{}) {
		return "no known address"
	}
	return net.JoinHostPort(a.ServerName(), a.Port)
}

// Server returns one word that identifies the server, as the guard does. All ports of a Service count as the same server.
func (a Address) Server() string {
	switch {
	case a.Service.Name != "":
		// The API server accepts any text as the name of a webhook's Service.
		return url.PathEscape(a.Service.Namespace) + "/" + url.PathEscape(a.Service.Name)
	case a.Host != "":
		return a.Host + ":" + a.Port
	}
	return ""
}

// Call is an address with the caBundle that is to verify it. Slots whose calls
// are equal pass or fail together.
type Call struct {
	Address

	value unique.Handle[string]
}

// Call returns what the API server does for the slot.
func (s Slot) Call() Call { return Call{s.Address, s.value} }
