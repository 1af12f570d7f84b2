package explain

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/verify"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

var ca = testcert.NewCA("ca")

func injectorFrom(t *testing.T, manifest string) *injector {
	t.Helper()
	obj := &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "hook"}}
	obj.Spec.Sources = []v1alpha1.Source{{Inline: ca.PEM()}}
	obj.Spec.Targets = []v1alpha1.TargetSelector{{Service: "hook"}}
	NewWithT(t).Expect(yaml.Unmarshal([]byte(manifest), obj)).To(Succeed())
	sources, _ := bundle.Trusted(ca.PEM())
	return &injector{Inferred: state.Infer(obj), loaded: &source.Loaded{Bundle: sources}}
}

func holding(pem string) (located, bundle.Bundle) {
	t := testtarget.Webhooks(pem)
	trusted, _ := bundle.Trusted(pem)
	return located{t, t.Slots[0]}, trusted
}

func TestTheNextStepIsForTheFirstCause(t *testing.T) {
	const passes, fails = v1alpha1.ServersTrustedReason, v1alpha1.UnknownAuthorityReason
	const failedRow = "status: {targets: [{kind: ValidatingWebhookConfiguration, name: hooks, state: Failed, message: it is too large}]}"
	const retiring = "status: {bundle: {certificates: [{subject: CN=old, retiredAt: '2026-01-01T00:00:00Z', usedBy: ['hook.team.svc:443']}]}}"
	stale := testcert.NewCA("stale").PEM()
	for _, test := range []struct{ injection, holds, verdict, want string }{
		{"spec: {suspend: true}", stale, fails, "set spec.suspend to false"},
		{"spec: {suspend: true}", ca.PEM(), v1alpha1.NoEvidenceReason, "neither kept nor probed"},
		{"{}", ca.PEM(), passes, "None: calls passed"},
		{"spec: {targets: [{name: '*', service: ''}]}", "", fails, "Correct CAInjection team/hook: spec.targets[0]"},
		{"spec: {sources: []}", "", fails, "injects nothing"},
		{failedRow, stale, fails, "cannot inject it: it is too large"},
		{"{}", stale, fails, `It lacks the CA "CN=ca" of CAInjection team/hook`},
		{"{}", ca.PEM(), fails, "Mend the serving certificate"},
		{"status: {conditions: [{type: Contested, status: 'True', message: a fight}]}", ca.PEM(), passes, "now and then: a fight"},
		{"status: {conditions: [{type: Ready, status: 'False', message: a cause}]}", ca.PEM(), passes, "is not Ready: a cause"},
		{"{}", ca.PEM(), v1alpha1.NoEvidenceReason, "which must be for hook.team.svc"},
		{"{}", ca.PEM(), v1alpha1.CertificateTrustedReason, "cannot reach the server"},
		{"{}", ca.PEM(), v1alpha1.NoServerReason, "Mend the server"},
		{failedRow, "", v1alpha1.NoServerReason, "as the verdict says. Then: CAInjection team/hook cannot inject it"},
		{retiring, ca.PEM(), fails, `It lacks the retiring CA "CN=old", which is still in use`},
	} {
		l, trusted := holding(test.holds)
		step := new(explainer).nextStep(l, trusted, injectorFrom(t, test.injection), false, verify.Verdict{Reason: test.verdict})
		NewWithT(t).Expect(step).To(ContainSubstring(test.want), test.injection)
	}
}

func TestNothingIsSaidToInjectOnlyIfAllCAInjectionsWereRead(t *testing.T) {
	l, trusted := holding("")
	for complete, want := range map[bool]string{true: "Nothing injects a CA", false: "Compare the CAs"} {
		e := explainer{complete: complete}
		NewWithT(t).Expect(e.nextStep(l, trusted, nil, false, verify.Verdict{})).To(HavePrefix(want))
	}
}

func TestAStoredVerdictCountsOnlyWhileItIsCurrent(t *testing.T) {
	const passes, fails, unknown = v1alpha1.ServersTrustedReason, v1alpha1.NameMismatchReason, v1alpha1.NoEvidenceReason
	const server = "servers: [{address: 'hook.team.svc:443', reason: "
	for name, test := range map[string]struct{ status, holds, want string }{
		"it passes":             {server + passes + "}]", ca.PEM(), passes},
		"it fails":              {server + fails + "}]", ca.PEM(), fails},
		"of another generation": {server + passes + "}], observedGeneration: 7", ca.PEM(), unknown},
		"the slot lost its CA":  {server + passes + "}]", "", unknown},
		"it has expired since":  {server + passes + ", notAfter: '2021-01-01T00:00:00Z'}]", ca.PEM(), unknown},
		"only another target fails": {
			server + fails + "}], targets: [{kind: ValidatingWebhookConfiguration, name: hooks, verified: " + passes + "}]", ca.PEM(), passes,
		},
	} {
		l, trusted := holding(test.holds)
		in := injectorFrom(t, "status: {"+test.status+"}")
		NewWithT(t).Expect(in.verdict(l, trusted, true).Reason).To(Equal(test.want), name)
		NewWithT(t).Expect(in.verdict(l, trusted, false).Reason).To(Equal(unknown), name)
	}
}
