package kit

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"cagraft.dev/cagraft/internal/target"
)

// App writes the manifests of an application with one target of each kind.
// All call the Service widget-webhook of its namespace.
type App struct {
	Namespace string
	// Name sets the app's targets apart from those of others.
	Name string
	// Port is that of the app's Webhook. The default is one where none listens.
	Port int
	// ServiceName, if set, replaces widget-webhook.
	ServiceName string
	// CABundle, if not nil, is in every slot of the manifests.
	CABundle *string
}

// Docs joins YAML documents.
func Docs(documents ...string) string { return strings.Join(documents, "\n---\n") }

// Group is the API group of the app's CRD.
func (a App) Group() string { return a.Name + ".example.com" }

// Ref names the app's target of a kind.
func (a App) Ref(kind *target.Kind) target.Ref {
	switch kind {
	case target.CRD:
		return target.Ref{Kind: kind, Name: "widgets." + a.Group()}
	case target.APIService:
		return target.Ref{Kind: kind, Name: "v1.metrics." + a.Group()}
	}
	return target.Ref{Kind: kind, Name: a.Name}
}

// Hook is the full name of one of the app's admission webhooks.
func Hook(short string) string { return short + ".widgets.example.com" }

// DNSName is the name that the app's serving certificate needs.
func (a App) DNSName() string { return a.service() + "." + a.Namespace + ".svc" }

func (a App) service() string { return cmp.Or(a.ServiceName, "widget-webhook") }

// WithService returns the app with its targets calling another Service.
func (a App) WithService(name string) App {
	a.ServiceName = name
	return a
}

// WithBundle returns the app with a caBundle in its manifests.
func (a App) WithBundle(value string) App {
	a.CABundle = &value
	return a
}

// Target is the usual manifest of a kind.
func (a App) Target(kind *target.Kind) string {
	switch kind {
	case target.CRD:
		return a.CRD(a.Conversion(a.ViaService("/convert")))
	case target.APIService:
		return a.APIService(a.ViaService(""))
	}
	return a.Webhooks(kind, "a", "b", "c")
}

// ViaService is the fields of a client config that calls the app's Service.
func (a App) ViaService(path string) string {
	if path != "" {
		path = ", path: " + path
	}
	return fmt.Sprintf("service: {namespace: %s, name: %s, port: %d%s}%s", a.Namespace, a.service(), max(a.Port, 1), path, a.bundleField())
}

// ViaURL is the fields of a client config that calls the app by URL.
func (a App) ViaURL(path string) string {
	return fmt.Sprintf(`url: "https://127.0.0.1:%d%s"%s`, max(a.Port, 1), path, a.bundleField())
}

func (a App) bundleField() string {
	if a.CABundle == nil {
		return ""
	}
	return fmt.Sprintf(", caBundle: %q", base64.StdEncoding.EncodeToString([]byte(*a.CABundle)))
}

// Conversion is a CRD's conversion block with a webhook.
func (a App) Conversion(clientConfig string) string {
	return "conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {" + clientConfig + "}}}"
}

// Header is a manifest down to its metadata. Further metadata may follow.
func (a App) Header(kind *target.Kind) string {
	label, _, _ := strings.Cut(a.Name, "-")
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n  labels: {app: %s}\n",
		kind.GVK().GroupVersion(), kind.Name, a.Ref(kind).Name, label)
}

// Part returns an app with targets of its own, and the same Service and label.
func (a App) Part(n int) App {
	a.Name = fmt.Sprintf("%s-%d", a.Name, n)
	return a
}

// CRD has two versions, and the given conversion block.
func (a App) CRD(conversion string) string {
	return a.Header(target.CRD) + fmt.Sprintf(`spec:
  group: %s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  %s
`, a.Group(), conversion)
}

// Webhooks is a webhook configuration whose webhooks guard the app's Gadget:
// a ConfigMap with the label gadget.
func (a App) Webhooks(kind *target.Kind, shortNames ...string) string {
	if len(shortNames) == 0 {
		return a.Header(kind)
	}
	entries := make([]string, len(shortNames))
	for i, name := range shortNames {
		entries[i] = a.Webhook(name, a.ViaService("/admit"))
	}
	return a.Header(kind) + "webhooks:\n" + strings.Join(entries, "")
}

// Webhook is one entry of a webhook configuration.
func (a App) Webhook(shortName, clientConfig string) string {
	return fmt.Sprintf(`  - name: %s
    clientConfig: {%s}
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector: {matchLabels: {gadget: %s}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]
`, Hook(shortName), clientConfig, a.Name)
}

// Guard is a webhook configuration that fails closed on the given resources.
func (a App) Guard(clientConfig, selector, resources string) string {
	return a.Header(target.Validating) + fmt.Sprintf(`webhooks:
  - name: guard.widgets.example.com
    clientConfig: {%s}
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    %s
    rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: [%s], operations: [CREATE, UPDATE]}]
`, clientConfig, selector, resources)
}

// APIService has the given further fields in its spec.
func (a App) APIService(fields string) string {
	return a.Header(target.APIService) +
		fmt.Sprintf("spec: {group: metrics.%s, version: v1, groupPriorityMinimum: 100, versionPriority: 100, %s}\n", a.Group(), fields)
}

// Injected is what an ordinary injector applies: a bundle for each slot of the
// usual manifest, and nothing else.
func (a App) Injected(kind *target.Kind, value string) string {
	field := strings.TrimPrefix(a.WithBundle(value).bundleField(), ", ")
	header, _, _ := strings.Cut(a.Header(kind), "  labels:")
	switch kind {
	case target.CRD:
		return header + "spec: {conversion: {webhook: {clientConfig: {" + field + "}}}}\n"
	case target.APIService:
		return header + "spec: {" + field + "}\n"
	}
	header += "webhooks:\n"
	for _, name := range []string{"a", "b", "c"} {
		header += fmt.Sprintf("  - {name: %s, clientConfig: {%s}}\n", Hook(name), field)
	}
	return header
}

// WithMetadata adds a line, such as "annotations: {a: b}", to a manifest's metadata.
func WithMetadata(manifest, line string) string {
	return strings.Replace(manifest, "metadata:\n", "metadata:\n  "+line+"\n", 1)
}
