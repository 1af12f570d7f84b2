package installation

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
)

func TestAControllerIsAbsentOnlyIfNoneThatCouldServeTheSlotMayRun(t *testing.T) {
	running, unseen := Installation{Name: "running"}, Installation{Name: "unseen", Unseen: true}
	stopped := Installation{Name: "stopped", Stopped: "nobody holds its Lease"}
	const remedy = "kubectl delete injectiontable stopped"
	for name, test := range map[string]struct {
		all     All
		mark    string
		absence OmegaMatcher
		unseen  bool
	}{
		"none is installed":                   {All{}, "", HavePrefix("cagraft is not installed"), false},
		"the tables cannot be read":           {All{Err: errors.New("forbidden")}, "", BeEmpty(), true},
		"the only one has stopped":            {All{List: []Installation{stopped}}, "", ContainSubstring(remedy), false},
		"no mark, and one of two runs":        {All{List: []Installation{stopped, running}}, "", BeEmpty(), false},
		"no mark, and one of two may run":     {All{List: []Installation{stopped, unseen}}, "", BeEmpty(), true},
		"the marked one has stopped":          {All{List: []Installation{running, unseen, stopped}}, "stopped", ContainSubstring(remedy), false},
		"the marked one runs":                 {All{List: []Installation{stopped, running}}, "running", BeEmpty(), false},
		"the marked one has been uninstalled": {All{List: []Installation{running}}, "removed", BeEmpty(), false},
	} {
		g := NewWithT(t)
		g.Expect(test.all.Absence(test.mark)).To(test.absence, name)
		g.Expect(test.all.Unseen(test.mark)).To(Equal(test.unseen), name)
	}
}

func TestAnAnnotationHasVerdictsOnlyFromAControllerThatRuns(t *testing.T) {
	reference := target.ParseReference(target.InjectFromSecret + "=team/ca")
	servers := []v1alpha1.ServerStatus{{Address: "hook.team.svc:443", Reason: v1alpha1.ServersTrustedReason}}
	for stopped, want := range map[string][]v1alpha1.ServerStatus{"": servers, "nobody holds its Lease": nil} {
		all := All{List: []Installation{{Stopped: stopped, verdicts: map[string][]v1alpha1.ServerStatus{reference.String(): servers}}}}
		NewWithT(t).Expect(all.Annotation(reference).Object.Status.Servers).To(Equal(want), stopped)
	}
}
