package ownership_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/tests/testtarget"
)

const (
	defines = `{"f:spec": {"f:conversion": {"f:strategy": {}, "f:webhook": {"f:conversionReviewVersions": {}, "f:clientConfig": {"f:url": {}}}}}}`
	injects = `{"f:spec": {"f:conversion": {"f:webhook": {"f:clientConfig": {"f:caBundle": {}}}}}}`
	outside = `{"f:spec": {"f:group": {}}}`
	// The same, for the webhook "a".
	definesWebhook = `{"f:webhooks": {'k:{"name":"a"}': {".": {}, "f:name": {}, "f:sideEffects": {}, "f:clientConfig": {"f:url": {}}}}}`
	appliesBundle  = `{"f:webhooks": {'k:{"name":"a"}': {".": {}, "f:name": {}, "f:clientConfig": {"f:caBundle": {}}}}}`
	patchesBundle  = `{"f:webhooks": {'k:{"name":"a"}': {"f:clientConfig": {"f:caBundle": {}}}}}`

	fluxLabels = "kustomize.toolkit.fluxcd.io/name: a, kustomize.toolkit.fluxcd.io/namespace: b"
	helmLabels = "helm.toolkit.fluxcd.io/name: a, helm.toolkit.fluxcd.io/namespace: b"
)

func entry(manager, operation string, year int, fields string) string {
	return fmt.Sprintf(`{manager: %s, operation: %s, time: "%d-01-01T00:00:00Z", fieldsV1: %s}`, manager, operation, year, fields)
}

// tests/integration holds the same rules against the API server.
func TestWhoBlocks(t *testing.T) {
	const flux, helm = ownership.KustomizeManager, ownership.HelmReleaseManager
	const crd, webhooks = "CustomResourceDefinition", "ValidatingWebhookConfiguration"
	apply := func(manager, fields string) string { return entry(manager, "Apply", 2020, fields) }
	update := func(manager, fields string) string { return entry(manager, "Update", 2020, fields) }
	for name, test := range map[string]struct {
		kind, labels string
		entries      []string
		// want has the deployer, the candidates and the blockers.
		want string
	}{
		"only the deployer":              {crd, "", []string{apply("git", defines), apply("other", outside)}, "git [] []"},
		"an injector that applies":       {crd, "", []string{apply("git", defines), apply("ca", injects)}, "git [] [ca]"},
		"an injector that updates":       {crd, "", []string{apply("git", defines), update("ca", injects)}, "git [] [ca]"},
		"an Update by the same name":     {crd, "", []string{apply("git", defines), update("git", injects)}, "git [] [git]"},
		"a deployer that updates":        {crd, "", []string{update("git", defines), update("ca", injects)}, "git [] [ca]"},
		"two that apply":                 {crd, "", []string{apply("a", defines), apply("b", defines)}, " [a b] [a b]"},
		"the labels decide":              {crd, fluxLabels, []string{apply(flux, defines), apply("b", defines)}, flux + " [] [b]"},
		"unless they are stale":          {crd, fluxLabels, []string{apply(flux, defines), entry("b", "Apply", 2021, defines)}, " [b " + flux + "] [" + flux + " b]"},
		"a Kustomization after a chart":  {crd, fluxLabels + ", " + helmLabels, []string{apply(helm, defines), apply(flux, defines)}, flux + " [] [" + helm + "]"},
		"a restored CRD":                 {crd, fluxLabels, []string{update("velero", defines)}, " [] [velero]"},
		"one without any entry":          {crd, fluxLabels, nil, " [] [before-first-apply]"},
		"a webhook, by apply":            {webhooks, "", []string{apply("git", definesWebhook), apply("ca", appliesBundle)}, "git [] [ca]"},
		"a webhook, by patch":            {webhooks, "", []string{apply("git", definesWebhook), update("ca", patchesBundle)}, "git [] []"},
		"a webhook that another created": {webhooks, "", []string{apply("git", definesWebhook), update("old", definesWebhook)}, "git [] [old]"},
	} {
		t.Run(name, func(t *testing.T) {
			slot := testtarget.Parse(fmt.Sprintf(`{kind: %s, metadata: {labels: {%s}, managedFields: [%s]},
				spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: u, caBundle: Cg==}}}},
				webhooks: [{name: a, sideEffects: None, clientConfig: {url: u, caBundle: Cg==}}]}`, test.kind, test.labels, strings.Join(test.entries, ", "))).Slots[0]
			var blockers []string
			for _, claim := range slot.Claims {
				if claim.Blocks {
					blockers = append(blockers, claim.Manager)
				}
			}
			NewWithT(t).Expect(fmt.Sprintf("%s %v %v", slot.Deployer().Manager, slot.Candidates(), blockers)).To(Equal(test.want))
		})
	}
}

func TestAClaimMadeThroughV1beta1IsSeen(t *testing.T) {
	crd := testtarget.Parse(`
kind: CustomResourceDefinition
metadata:
  managedFields:
    - manager: cainjector
      apiVersion: apiextensions.k8s.io/v1beta1
      fieldsV1: {"f:spec": {"f:conversion": {"f:webhookClientConfig": {"f:caBundle": {}}}}}
spec: {conversion: {webhook: {clientConfig: {url: "https://example.com"}}}}`)
	NewWithT(t).Expect(crd.Slots[0].Claims).To(ConsistOf(ownership.Claim{Manager: "cainjector", Bundle: true, Blocks: true}))
}
