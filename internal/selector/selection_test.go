package selector

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testtarget"
)

func compiled(t *testing.T, tenant Tenant, targets string) (Selector, error) {
	t.Helper()
	var entries []v1alpha1.TargetSelector
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte("["+targets+"]"), &entries)).To(Succeed())
	return New(tenant, entries)
}

func names(slots []target.Slot) (all []string) {
	for _, s := range slots {
		all = append(all, s.Name)
	}
	return all
}

const hooks = `
kind: ValidatingWebhookConfiguration
metadata:
  name: widgets.example.com
  labels: {app: widgets}
  annotations: {cagraft.dev/allowed-namespaces: "x, guest"}
webhooks:
  - {name: own, clientConfig: {service: {namespace: team, name: one}}}
  - {name: own2, clientConfig: {service: {namespace: team, name: two}}}
  - {name: foreign, clientConfig: {service: {namespace: other, name: one}}}
  - {name: url, clientConfig: {url: "https://example.com"}}
  - {name: api, clientConfig: {service: {namespace: default, name: kubernetes}}}
`

func TestSelect(t *testing.T) {
	team := Tenant{Namespace: "team"}
	for _, test := range []struct {
		tenant        Tenant
		targets, want string
	}{
		{team, "{service: one}", "[own] [] "},
		{team, "{service: two}, {service: one}", "[own own2] [] "},
		{team, "{service: one, kind: APIService}", "[] [] "},
		{team, "{service: one, labelSelector: {matchLabels: {app: other}}}", "[] [] "},
		{team, "{name: widgets.example.com}", "[own own2] [foreign url api] "},
		{team, "{name: widgets.example.com, service: one}", "[own] [] "},
		{team, "{name: 'w*.example.*'}", "[own own2] [] "},
		{team, "{name: 'widgets.example.co.*'}, {name: 'idgets*'}, {name: '*widgets'}, {name: 'widgets.*e.c.m'}", "[] [] "},
		{team, "{labelSelector: {matchExpressions: [{key: app, operator: Exists}]}, webhooks: [own2, url]}", "[own2] [] "},
		{team, "{name: widgets.example.com, webhooks: [own, gone]}", "[own] [] WebhookNotFound"},
		{team, "{name: 'widgets*', webhooks: [own, elsewhere]}", "[own] [] "},
		{team, "{name: 'widgets*', webhooks: [gone]}", "[] [] WebhookNotFound"},
		{Tenant{Namespace: "stranger"}, "{name: 'widgets*', webhooks: [gone]}", "[] [] "},
		{Tenant{Namespace: "default"}, "{service: kubernetes}", "[] [] "},
		{Tenant{Namespace: "guest"}, "{name: 'widgets*'}", "[own own2 foreign url api] [] "},
		{Tenant{Namespace: "admin", Trusted: true}, "{name: 'widgets*'}", "[own own2 foreign url api] [] "},
		{Tenant{Namespace: "admin", Trusted: true}, "{service: one}", "[] [] "},
	} {
		t.Run(test.tenant.Namespace+" "+test.targets, func(t *testing.T) {
			g := NewWithT(t)
			s, err := compiled(t, test.tenant, test.targets)
			g.Expect(err).NotTo(HaveOccurred())
			got := s.Select(testtarget.Parse(hooks))
			skip := ""
			if got.Skip != nil {
				skip = got.Skip.Reason
			}
			g.Expect(fmt.Sprint(names(got.Slots), names(got.Denied), " ", skip)).To(Equal(test.want))
		})
	}
}

func TestSelectorsThatWouldMatchEverythingAreRefused(t *testing.T) {
	for _, targets := range []string{"{}", "{kind: APIService}", "{name: '*'}", "{name: '***'}", "{labelSelector: {}}"} {
		_, err := compiled(t, Tenant{}, "{service: fine}, "+targets)
		NewWithT(t).Expect(err).To(MatchError(HavePrefix("spec.targets[1]")), targets)
	}
}
