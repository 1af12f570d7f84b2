package kit

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
)

// Live returns the app's target of a kind.
func (s *Scenario) Live(kind *target.Kind) *unstructured.Unstructured {
	s.T.Helper()
	u := kind.New()
	s.Expect(s.Cluster.Get(s.Ctx, client.ObjectKey{Name: s.Ref(kind).Name}, u)).To(gomega.Succeed())
	return u
}

// Reduced returns the app's target of a kind as the controller sees it.
func (s *Scenario) Reduced(kind *target.Kind) *target.Target {
	s.T.Helper()
	t, err := target.BuiltIn.From(s.Live(kind))
	s.Expect(err).NotTo(gomega.HaveOccurred())
	return t
}

// Slots returns the slots of the app's target of a kind.
func (s *Scenario) Slots(kind *target.Kind) []target.Slot {
	s.T.Helper()
	return s.Reduced(kind).Slots
}

// AwaitWindow waits until cagraft has a claim on each of these targets, under any name.
func (s *Scenario) AwaitWindow(kinds ...*target.Kind) {
	s.T.Helper()
	for _, kind := range kinds {
		s.Eventually(func() bool { return s.Reduced(kind).Claimed() }).Should(gomega.BeTrue(), kind.Name)
	}
}

// Claims returns the managedFields of a target, but for the entry that the API server adds at a time of its own.
func (s *Scenario) Claims(kind *target.Kind) []metav1.ManagedFieldsEntry {
	s.T.Helper()
	return slices.DeleteFunc(s.Live(kind).GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "kube-apiserver" })
}

// Values returns the caBundle of each slot of the app's target of a kind.
func (s *Scenario) Values(kind *target.Kind) []string {
	s.T.Helper()
	var values []string
	for _, slot := range s.Slots(kind) {
		values = append(values, Unpadded(slot.Value()))
	}
	return values
}

// Unpadded returns a bundle without the newlines that the guard's table adds.
func Unpadded(value string) string { return padding.ReplaceAllString(value, "-----\n") }

var padding = regexp.MustCompile(`-----\n{2,3}`)

// Managers returns the field managers of the app's target of a kind.
func (s *Scenario) Managers(kind *target.Kind) []string {
	s.T.Helper()
	var managers []string
	for _, entry := range s.Live(kind).GetManagedFields() {
		managers = append(managers, entry.Manager)
	}
	return managers
}

// PEM is the bundle of exactly these certificates.
func PEM(certs ...testcert.Cert) string {
	var all strings.Builder
	for _, c := range certs {
		all.WriteString(c.PEM())
	}
	b, _ := bundle.Trusted(all.String())
	return b.PEM()
}

// AwaitBundle waits until all slots of the kinds hold the value, with no claim
// of cagraft on them.
func (s *Scenario) AwaitBundle(value string, kinds ...*target.Kind) {
	s.T.Helper()
	s.Expect(kinds).NotTo(gomega.BeEmpty())
	s.Eventually(func(g gomega.Gomega) {
		for _, kind := range kinds {
			g.Expect(s.Values(kind)).To(gomega.HaveEach(value), kind.Name)
			g.Expect(s.Reduced(kind).Claimed()).To(gomega.BeFalse(), kind.Name)
		}
	}).Should(gomega.Succeed())
}

// Overwrite sets every caBundle of a target by an Update. An empty value wipes it.
func (s *Scenario) Overwrite(kind *target.Kind, manager, value string) {
	s.T.Helper()
	var operations []map[string]string
	for _, slot := range s.Slots(kind) {
		path := "/" + strings.Join(kind.Config, "/") + "/caBundle"
		if kind.List != "" {
			path = fmt.Sprintf("/%s/%d%s", kind.List, slot.Index, path)
		}
		operations = append(operations, map[string]string{"op": "add", "path": path, "value": base64.StdEncoding.EncodeToString([]byte(value))})
	}
	body, err := json.Marshal(operations)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	s.Expect(s.Cluster.Patch(s.Ctx, s.Live(kind), client.RawPatch(types.JSONPatchType, body), client.FieldOwner(manager))).To(gomega.Succeed())
}

// Annotate sets an annotation on the app's target of a kind.
func (s *Scenario) Annotate(kind *target.Kind, key, value string) {
	s.T.Helper()
	s.Expect(s.Cluster.Patch(s.Ctx, s.Live(kind), Annotation(key, value), client.FieldOwner("kubectl-annotate"))).To(gomega.Succeed())
}

// ServeWebhook starts the app's webhook, with a certificate from its CA. Call
// it before making the manifests, which need its port.
func (s *Scenario) ServeWebhook() *Webhook {
	s.T.Helper()
	webhook := StartWebhook(s.CA.Issue(s.DNSName()).TLS())
	s.T.Cleanup(webhook.Close)
	s.Port = webhook.Port
	return webhook
}

// Admit makes a request that the app's admission webhooks must allow.
func (s *Scenario) Admit() error {
	return s.Cluster.Create(s.Ctx, s.Parse(s.Gadget())[0], client.DryRunAll)
}

// Convert makes a request for which the app's conversion webhook must convert a Widget.
func (s *Scenario) Convert() error {
	// A write, since a read may be answered from the API server's cache.
	widget := s.Parse(strings.Replace(s.Widget("converted"), "/v1", "/v2", 1))[0]
	return s.Cluster.Patch(s.Ctx, widget, Annotation("a", "b"), client.DryRunAll)
}

// Aggregate makes a request that the app's APIService must answer.
func (s *Scenario) Aggregate() error {
	return discovery.NewDiscoveryClientForConfigOrDie(s.Cluster.Config).RESTClient().Get().AbsPath("/apis/metrics." + s.Group() + "/v1").Do(s.Ctx).Error()
}

// Widgets lists the names of the app's custom resources in a version.
func (s *Scenario) Widgets(version string) ([]string, error) {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(s.Group() + "/" + version)
	list.SetKind("WidgetList")
	err := s.Cluster.List(s.Ctx, list, client.InNamespace(s.Namespace))
	var names []string
	for _, item := range list.Items {
		names = append(names, item.GetName())
	}
	return names, err
}

// StoreWidgets creates custom resources as soon as their CRD is served.
func (s *Scenario) StoreWidgets(names ...string) {
	s.T.Helper()
	for _, name := range names {
		s.Eventually(func() error { return client.IgnoreAlreadyExists(s.Cluster.Create(s.Ctx, s.Parse(s.Widget(name))[0])) }).Should(gomega.Succeed())
	}
}

// Events returns "Type Reason: message" for each event in the namespace.
func (s *Scenario) Events() []string {
	s.T.Helper()
	var list corev1.EventList
	s.Expect(s.Cluster.List(s.Ctx, &list, client.InNamespace(s.Namespace))).To(gomega.Succeed())
	var events []string
	for _, e := range list.Items {
		events = append(events, fmt.Sprintf("%s %s: %s", e.Type, e.Reason, e.Message))
	}
	return events
}
