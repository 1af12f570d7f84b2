package diagnosis

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

var ca = testcert.NewCA("ca")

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
		obj := &v1alpha1.CAInjection{}
		NewWithT(t).Expect(yaml.Unmarshal([]byte("status: {"+test.status+"}"), obj)).To(Succeed())
		sources, _ := bundle.Trusted(ca.PEM())
		in, hooks := &Injector{Inferred: state.Infer(obj), loaded: source.Loaded{Bundle: sources}}, testtarget.Webhooks(test.holds)
		for absence, want := range map[string]string{"": test.want, "cagraft does not run": unknown} {
			d := Diagnosis{Target: hooks, Slot: hooks.Slots[0], Absence: absence}
			d.Trusted, _ = bundle.Trusted(test.holds)
			d.verify(in)
			NewWithT(t).Expect(d.Verdict.Reason).To(Equal(want), name)
		}
	}
}
