package kit

import (
	"encoding/base64"
	"fmt"
	"strings"

	"cagraft.dev/cagraft/internal/target"
)

// Service leads the API server to loopback.
func (a App) Service() string {
	return a.namespaced("v1", "Service", a.service()) + "spec: {type: ExternalName, externalName: localhost}\n"
}

// Gadget is an object that the app's admission webhooks are called for.
func (a App) Gadget() string {
	return a.namespaced("v1", "ConfigMap", "gadget") + "  labels: {gadget: " + a.Name + "}\n"
}

// Widget is a custom resource of the app's CRD, in the storage version.
func (a App) Widget(name string) string {
	return a.namespaced(a.Group()+"/v1", "Widget", name) + "spec: {colour: green}\n"
}

// Secret has the value as its ca.crt.
func (a App) Secret(name, value string) string {
	return a.namespaced("v1", "Secret", name) + fmt.Sprintf("data: {ca.crt: %q}\n", base64.StdEncoding.EncodeToString([]byte(value)))
}

// TLSSecret has a serving certificate beside its ca.crt.
func (a App) TLSSecret(name, ca, certificate string) string {
	return strings.Replace(a.Secret(name, ca), "data: {", fmt.Sprintf("data: {tls.crt: %q, ", base64.StdEncoding.EncodeToString([]byte(certificate))), 1)
}

// ConfigMap has one key.
func (a App) ConfigMap(name, key, value string) string {
	return a.namespaced("v1", "ConfigMap", name) + fmt.Sprintf("data: {%s: %q}\n", key, value)
}

// SharedSecret is a Secret that annotated targets may use.
func (a App) SharedSecret(name, value string) string {
	return WithMetadata(a.Secret(name, value), `annotations: {cert-manager.io/allow-direct-injection: "true"}`)
}

// IssuedSecret is a Secret as cert-manager writes it for a Certificate.
func (a App) IssuedSecret(name, certificate, value string) string {
	return WithMetadata(a.Secret(name, value), "annotations: {cert-manager.io/certificate-name: "+certificate+"}")
}

// Certificate is cert-manager's.
func (a App) Certificate(name, secretName string) string {
	return a.namespaced("cert-manager.io/v1", "Certificate", name) + "spec: {secretName: " + secretName + ", issuerRef: {name: issuer}}\n"
}

// CAInjection has the given spec, which is YAML without indentation.
func (a App) CAInjection(name, spec string) string {
	return a.namespaced("cagraft.dev/v1alpha1", "CAInjection", name) + "spec:\n  " + strings.ReplaceAll(strings.TrimSpace(spec), "\n", "\n  ") + "\n"
}

// NamespaceManifest is the app's namespace.
func (a App) NamespaceManifest() string {
	return "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + a.Namespace + "}\n"
}

func (a App) namespaced(apiVersion, kind, name string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  namespace: %s\n", apiVersion, kind, name, a.Namespace)
}

// KeyTarget is a ConfigMap or Secret that asks for a bundle in its key ca.crt. Further fields may follow.
func (a App) KeyTarget(kind *target.Kind, name string) string {
	return a.namespaced("v1", kind.Name, name) + "  labels: {cagraft.dev/inject-key: ca.crt, app: " + a.Name + "}\n"
}
