package explain

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/verify"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

var ca = testcert.NewCA("ca")

// diagnosed is a slot with that value, which a CAInjection for the CA ca serves.
func diagnosed(t *testing.T, injection, holds, verdict string) diagnosis.Diagnosis {
	t.Helper()
	obj := &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "hook"}}
	obj.Spec.Sources = []v1alpha1.Source{{Inline: ca.PEM()}}
	obj.Spec.Targets = []v1alpha1.TargetSelector{{Service: "hook"}}
	obj.Status.Bundle = &v1alpha1.BundleStatus{Certificates: []v1alpha1.CertificateStatus{{Subject: "CN=ca", Fingerprint: bundle.Fingerprint(ca.Certificate)}}}
	NewWithT(t).Expect(yaml.Unmarshal([]byte(injection), obj)).To(Succeed())
	hooks := testtarget.Webhooks(holds)
	trusted, _ := bundle.Trusted(holds)
	return diagnosis.Diagnosis{
		Target: hooks, Slot: hooks.Slots[0], Trusted: trusted, Injector: &diagnosis.Injector{Inferred: state.Infer(obj)}, Verdict: verify.Verdict{Reason: verdict},
	}
}

func TestTheNextStepIsForTheFirstCause(t *testing.T) {
	const passes, fails = v1alpha1.ServersTrustedReason, v1alpha1.UnknownAuthorityReason
	const failedRow = "status: {targets: [{kind: ValidatingWebhookConfiguration, name: hooks, state: Failed, message: it is too large}]}"
	const retiring = "status: {bundle: {certificates: [{subject: CN=old, fingerprint: old, retiredAt: '2026-01-01T00:00:00Z', usedBy: ['hook.team.svc:443']}]}}"
	stale := testcert.NewCA("stale").PEM()
	for _, test := range []struct{ injection, holds, verdict, want string }{
		{"spec: {suspend: true}", stale, fails, "set spec.suspend to false"},
		{"spec: {suspend: true}", ca.PEM(), v1alpha1.NoEvidenceReason, "neither updates this slot nor probes"},
		{"{}", ca.PEM(), passes, "if calls time out, look at the firewalls"},
		{"spec: {targets: [{name: '*', service: ''}]}", "", fails, "Correct CAInjection team/hook: spec.targets[0]"},
		{"spec: {sources: []}", "", fails, "injects nothing"},
		{failedRow, stale, fails, "cannot inject this target: it is too large"},
		{"{}", stale, fails, `The slot lacks the CA "CN=ca" from CAInjection team/hook`},
		{"{}", ca.PEM(), fails, "Fix the serving certificate"},
		{"status: {conditions: [{type: Contested, status: 'True', message: a fight}]}", ca.PEM(), passes, "now and then: a fight"},
		{"status: {conditions: [{type: Ready, status: 'False', message: a cause}]}", ca.PEM(), passes, "is not Ready: a cause"},
		{"{}", ca.PEM(), v1alpha1.NoEvidenceReason, "which must be for hook.team.svc"},
		{"{}", ca.PEM(), v1alpha1.CertificateTrustedReason, "cannot reach the server"},
		{"{}", ca.PEM(), v1alpha1.NoServerReason, "Fix the server"},
		{failedRow, "", v1alpha1.NoServerReason, "as the verdict says. Then: CAInjection team/hook cannot inject this target"},
		{retiring, ca.PEM(), fails, `The slot lacks the retiring CA "CN=old", which is still in use`},
	} {
		step := nextStep(diagnosed(t, test.injection, test.holds, test.verdict), false)
		NewWithT(t).Expect(step).To(ContainSubstring(test.want), test.injection)
	}
}

func TestNothingIsSaidToInjectOnlyIfAllCAInjectionsWereRead(t *testing.T) {
	d := diagnosed(t, "{}", "", "")
	d.Injector = nil
	for complete, want := range map[bool]string{true: "Nothing injects a CA", false: "Compare the CAs"} {
		NewWithT(t).Expect(nextStep(d, complete)).To(HavePrefix(want))
	}
}

func TestNobodyIsSentToCompareACertificateThatIsTrusted(t *testing.T) {
	d := diagnosed(t, "{}", ca.PEM(), v1alpha1.NoEvidenceReason)
	d.Verdict.Message = "the certificate of 1 endpoint is trusted, but all endpoints of the Service are terminating"
	NewWithT(t).Expect(nextStep(d, true)).To(ContainSubstring("look at the server and its Service"))
}
