package flux

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/internal/target"
)

func deployer(t *testing.T, fields string) Deployer {
	t.Helper()
	u := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{kind: HelmRelease, "+fields+"}"), u)).To(Succeed())
	return Deployer{object: u}
}

func TestWhenAHelmReleaseUninstalls(t *testing.T) {
	const upgrade, install, installed = "upgrade.remediation", "install.remediation", ", status: {history: [{status: failed}, {status: superseded}]}"
	for fields, want := range map[string]string{
		"spec: {}": "",
		"spec: {upgrade: {remediation: {retries: 3}}}":                                                        "",
		"spec: {upgrade: {remediation: {strategy: uninstall}}}":                                               "",
		"spec: {upgrade: {remediation: {strategy: uninstall, retries: 3}}}":                                   upgrade,
		"spec: {upgrade: {remediation: {strategy: uninstall, retries: -1}}}":                                  upgrade,
		"spec: {upgrade: {remediation: {strategy: uninstall, remediateLastFailure: true}}}":                   upgrade,
		"spec: {upgrade: {remediation: {strategy: uninstall, retries: 3}, strategy: {name: RetryOnFailure}}}": "",
		"spec: {install: {remediation: {retries: 3}}}":                                                        install,
		"spec: {install: {remediation: {retries: 3}}}" + installed:                                            "",
		"spec: {install: {remediation: {retries: 3}}}, status: {history: [{status: uninstalled}]}":            install,
	} {
		NewWithT(t).Expect(deployer(t, fields).uninstalls()).To(Equal(want), fields)
	}
}

func TestOnlyTheErrorOfABlockedUpgradeCounts(t *testing.T) {
	const crd = `CustomResourceDefinition.apiextensions.k8s.io "a.example.com" is invalid: `
	const hooks = `ValidatingWebhookConfiguration.admissionregistration.k8s.io "b" is invalid: `
	const blocked, other = crd + "spec.conversion.strategy: Required value", crd + "spec.versions[0].schema: Required value"
	ready := func(message string) string {
		return "status: {conditions: [{type: Ready, status: 'False', message: '" + message + "'}]}"
	}
	for fields, want := range map[string]string{
		ready(blocked):                  "[CustomResourceDefinition/a.example.com]",
		ready(blocked + ", " + blocked): "[CustomResourceDefinition/a.example.com]",
		ready(other):                    "[]",
		ready(other + " && " + hooks + "webhooks[1].sideEffects: Required value"):                              "[ValidatingWebhookConfiguration/b]",
		ready(`Deployment.apps "a" is invalid: spec.conversion: Required value`):                               "[]",
		"spec: {suspend: true}, " + ready(blocked):                                                             "[]",
		"status: {conditions: [{type: Ready, status: 'False'}, {type: Released, message: '" + blocked + "'}]}": "[CustomResourceDefinition/a.example.com]",
		"status: {conditions: [{type: Ready, status: 'True'}, {type: Released, message: '" + blocked + "'}]}":  "[]",
	} {
		NewWithT(t).Expect(fmt.Sprint(deployer(t, fields).Blocked(target.BuiltIn))).To(Equal(want), fields)
	}
}
