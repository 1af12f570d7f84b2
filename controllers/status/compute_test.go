package status

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/drift"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
	"cagraft.dev/cagraft/tests/testcert"
)

var ca = testcert.NewCA("ca").PEM()

// world is a CAInjection that is Ready, with one CRD that holds its bundle. A
// test changes a part of it.
type world struct {
	snapshot

	obj *v1alpha1.CAInjection
	// The CRD holds value for a Service in namespace, and claimedBy owns that.
	value, namespace, claimedBy string
	noTarget                    bool
	winners                     state.Winners
	write                       state.Write
}

func newWorld(t *testing.T) *world {
	t.Helper()
	trusted, _ := bundle.Trusted(ca)
	w := &world{value: ca, namespace: "team", obj: &v1alpha1.CAInjection{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "main", Generation: 1}, Spec: v1alpha1.DefaultSpec(),
	}}
	w.servers = &state.Map[target.Address, *verify.Servers]{}
	w.obj.Spec.Sources = []v1alpha1.Source{{Inline: ca}}
	w.obj.Spec.Targets = []v1alpha1.TargetSelector{{Name: "widgets"}}
	w.self.Name, w.now = "here", time.Now()
	w.started = w.now
	w.reading = &state.Reading{Revision: "1", State: rotation.State{}.Next(rotation.Input{Current: trusted, Now: w.now})}
	w.compute(t)
	return w
}

func (w *world) compute(t *testing.T) (next time.Time) {
	t.Helper()
	u := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal(fmt.Appendf(nil, `
kind: CustomResourceDefinition
spec: {conversion: {webhook: {clientConfig: {service: {namespace: %s, name: hook}, caBundle: %q}}}}
metadata: {name: widgets}`, w.namespace, base64.StdEncoding.EncodeToString([]byte(w.value))), u)).To(Succeed())
	if w.value == ca {
		mark := target.Mark{InjectedBy: "team/main", Installation: w.self.Name, Server: w.namespace + "/hook", Bundle: target.Digest(ca), State: target.Unguarded}
		u.SetAnnotations(map[string]string{v1alpha1.InjectedByAnnotation: mark.String()})
	}
	if w.claimedBy != "" {
		u.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: w.claimedBy,
			FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:conversion":{"f:webhook":{"f:clientConfig":{"f:caBundle":{}}}}}}`)}})
	}
	crd, err := target.BuiltIn.From(u)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())

	w.injection = state.Compile(w.obj, nil)
	w.targets = func(yield func(state.Assignment, state.Write) bool) {
		if !w.noTarget {
			yield(w.injection.Assign(state.View{Target: crd, Winners: w.winners}), w.write)
		}
	}
	sum, _ := summarize(w.snapshot, false)
	return compute(w.obj, w.snapshot, sum)
}

// conditions leaves out that no claim is held and no server seen, as in most cases.
func (w *world) conditions() string {
	var all []string
	for _, c := range w.obj.Status.Conditions {
		if c.Reason != v1alpha1.ReleasedReason && c.Reason != v1alpha1.NoEvidenceReason {
			all = append(all, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
		}
	}
	return strings.Join(slices.Sorted(slices.Values(all)), " ")
}

func TestCompute(t *testing.T) {
	const (
		ready       = "Ready=True/Succeeded"
		progressing = "Ready=Unknown/Progressing Reconciling=True/Progressing"
	)
	retrying := func(reason string) string { return "Ready=False/" + reason + " Reconciling=True/ProgressingWithRetry" }
	refused := state.Failure{Err: errors.New("refused"), Revision: "1"}
	selfSigned := func(w *world, names ...string) {
		w.obj.Spec.Sources = []v1alpha1.Source{{SelfSigned: &v1alpha1.SelfSignedSource{SecretName: "tls"}}}
		w.certificate = state.Certificate{Version: state.VersionOf(w.obj), Names: names}
	}

	for name, test := range map[string]struct {
		change        func(*world)
		want, message string
	}{
		"all is injected":           {func(*world) {}, ready, "Injected 1 certificate into 1 target"},
		"a warning":                 {func(w *world) { w.reading.Warnings = []string{"mind\nthis"} }, ready, `Warning: mind\nthis`},
		"a write is pending":        {func(w *world) { w.value = "" }, progressing, "Injecting into 1 target"},
		"our claim is not released": {func(w *world) { w.claimedBy = "cagraft" }, progressing, "1 target"},
		"writes land, but behind the sources": {
			func(w *world) { w.value, w.write.InSync = "", w.now.Add(-9*time.Second) }, ready, ""},
		"writes have stopped landing, though the sources are new": {
			func(w *world) { w.value, w.write.InSync, w.reading.Changed = "", w.now.Add(-10*time.Second), w.now }, progressing, ""},
		"a request is not answered while writes are behind": {
			func(w *world) { w.value, w.write.InSync, w.reading.Request = "", w.now, "now" }, progressing, ""},
		"the repair of a placeholder hangs": {
			func(w *world) {
				crd := &target.Target{Kind: target.CRD}
				settled := ssa.Decision{Want: w.reading.State.Bundle()}
				overwritten := ssa.Decision{Want: settled.Want, Write: settled.Want, Slot: target.Slot{Owners: ownership.Owners{Claims: []ownership.Claim{{Manager: "git", Bundle: true, Deployer: true}}}}}
				for _, d := range []ssa.Decision{settled, overwritten} {
					w.write.Drift = w.write.Drift.Observe(drift.Observation{Target: crd, Plan: ssa.Plan{d}, Now: w.now})
				}
				w.value = "\n"
			}, "Contested=True/Placeholder " + progressing, ""},
		"a write failed": {
			func(w *world) { w.value, w.write.Failure = "", refused }, retrying("InjectionFailed"), "CustomResourceDefinition/widgets: refused"},
		"a write of older sources failed": {
			func(w *world) { w.value, w.write.Failure, w.reading.Revision = "", refused, "2" }, progressing, ""},
		"the slot is another tenant's": {func(w *world) { w.namespace = "other" }, retrying("AccessDenied"), "--trusted-namespaces"},
		"the slot went to another": {
			func(w *world) {
				w.winners = state.Winners{"": state.Compile(&v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "older"}}, nil)}
			}, retrying("Conflict"), "CAInjection team/older"},
		"it yields": {
			func(w *world) {
				w.value, w.claimedBy, w.obj.Spec.FieldOwnership.OnConflict = "x", "git", v1alpha1.Yield
			},
			"OwnershipReleased=False/ClaimHeld " + retrying("Conflict"), "field manager git"},
		"our claim cannot be released": {
			func(w *world) { w.claimedBy, w.write.Failure = "cagraft", refused },
			"OwnershipReleased=False/ClaimHeld " + retrying(v1alpha1.InjectionFailedReason), "refused",
		},
		"a stranger's claim blocks": {func(w *world) { w.claimedBy = "stranger" }, "OwnershipReleased=False/ClaimHeld " + ready, ""},
		"a named target is missing": {
			func(w *world) { w.missing = []v1alpha1.TargetSelector{{Name: "gone"}} }, retrying("TargetNotFound"), "target/gone"},
		"its targets went":           {func(w *world) { w.noTarget = true }, ready, "into 0 targets. Warning: this CAInjection serves no slot"},
		"a new spec matches nothing": {func(w *world) { w.noTarget, w.obj.Generation = true, 2 }, retrying("TargetNotFound"), "matches nothing"},
		"a source went": {
			func(w *world) { w.reading.Err = &source.Error{Reason: "SourceNotFound", Err: errors.New("gone")} },
			retrying("SourceNotFound"), "gone. The targets keep the last good bundle"},
		"only a new spec can help": {
			func(w *world) {
				w.reading = &state.Reading{Err: &source.Error{Reason: "InvalidSpec", Err: errors.New("wrong"), Permanent: true}}
			}, "Ready=False/InvalidSpec Stalled=True/InvalidSpec", "wrong"},
		"the serving certificate has the name":   {func(w *world) { selfSigned(w, "hook.team.svc") }, ready, ""},
		"the serving certificate lacks the name": {func(w *world) { selfSigned(w, "old.team.svc") }, progressing, "Issuing"},
		"the Secret cannot be issued": {
			func(w *world) {
				selfSigned(w)
				w.certificate.Err = &source.Error{Reason: "AccessDenied", Err: errors.New("may not write")}
			}, retrying("AccessDenied"), "may not write"},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), newWorld(t)
			test.change(w)
			w.compute(t)
			g.Expect(w.conditions()).To(Equal(test.want))
			g.Expect(conditions.GetMessage(w.obj, meta.ReadyCondition)).To(ContainSubstring(test.message))
		})
	}
}

func TestAContestedConditionThatWasFoundGetsItsHour(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*world)
		stays  bool
	}{
		"within the hour":       {func(w *world) { w.now = w.now.Add(drift.Memory - time.Minute) }, true},
		"after it":              {func(w *world) { w.now = w.now.Add(drift.Memory + time.Minute) }, false},
		"it is this process's":  {func(w *world) { w.sawConflict = true }, false},
		"the spec has changed":  {func(w *world) { w.obj.Generation++ }, false},
		"a reconcile was asked": {func(w *world) { w.reading.Request = "now" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), newWorld(t)
			setCondition(w.obj, v1alpha1.ContestedCondition, metav1.ConditionTrue, v1alpha1.OverwrittenReason, "found")
			test.change(w)
			next := w.compute(t)
			g.Expect(conditions.Has(w.obj, v1alpha1.ContestedCondition)).To(Equal(test.stays))
			g.Expect(next.After(w.now)).To(Equal(test.stays), "it is looked at again")
		})
	}
}

func TestEventsFollowChangesOnly(t *testing.T) {
	g, w := NewWithT(t), newWorld(t)
	after := func(change func()) (all []string) {
		before := w.obj.DeepCopy()
		change()
		w.compute(t)
		for _, e := range eventsFor(before, w.obj, news{injected: digestOf(before.Status.Bundle) != digestOf(w.obj.Status.Bundle), warnings: []string{"a warning"}}) {
			all = append(all, e.Type+" "+e.Reason)
		}
		return all
	}
	g.Expect(after(func() {})).To(BeEmpty())
	g.Expect(after(func() { w.value = "" })).To(BeEmpty(), "progress is no event")
	g.Expect(after(func() { w.value = ca })).To(Equal([]string{"Normal Succeeded", "Warning BundleWarning"}))
	g.Expect(after(func() { w.claimedBy = "stranger" })).To(Equal([]string{"Warning ClaimHeld"}))
	g.Expect(after(func() { w.namespace = "other" })).To(Equal([]string{"Warning AccessDenied"}))
}
