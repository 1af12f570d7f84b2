package slot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/rotation"
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/text"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

// The CAs of these tests, by a name that a case can have as its value.
var cas = map[string]string{
	"ours": testcert.NewCA("ours").PEM(), "own": testcert.NewCA("own").PEM(), "next": testcert.NewCA("next").PEM(), "placeholder": "\n",
}

func pemOf(names string) string {
	if names == "placeholder" {
		return cas[names]
	}
	var all strings.Builder
	for name := range strings.FieldsSeq(names) {
		all.WriteString(cas[name])
	}
	b, _ := bundle.Trusted(all.String())
	return b.PEM()
}

// hook is a webhook a that Git deploys. Its zero value calls team/hook, and is empty.
type hook struct {
	// holds has names of cas, and calls is a Service's name or a URL.
	holds, calls string
	// state is that of a mark for the CA ours and the Service team/hook, and words replace or follow its others.
	state target.MarkState
	words string
	// claimant owns the caBundle.
	claimant string
	// overridden is the deployer's value in the annotation, which overriddenOwner owns.
	overridden, overriddenOwner string
}

func (h hook) target() *target.Target {
	address, field := "service: {namespace: team, name: "+cmp.Or(h.calls, "hook")+"}", "f:service"
	if strings.HasPrefix(h.calls, "https://") {
		address, field = "url: "+h.calls, "f:url"
	}
	annotations := map[string]string{}
	if h.state != "" {
		annotations[v1alpha1.InjectedByAnnotation] = "a team/main installation=here server=team/hook bundle=" + target.Digest(cas["ours"]) + " state=" + string(h.state) + " " + h.words
	}
	if h.overridden != "" {
		annotations[v1alpha1.OverriddenAnnotation] = "deployer=git\n" + testtarget.Encode(pemOf(h.overridden))
	}
	var entries []string
	for _, manager := range []string{"git", "other"} {
		var slot, config, metadata string
		operation := "Update"
		if manager == "git" {
			operation, slot, config = "Apply", `".": {}, "f:name": {}, "f:sideEffects": {}, "f:admissionReviewVersions": {},`, `"`+field+`": {},`
		}
		if manager == h.claimant {
			config += `"f:caBundle": {}`
		}
		if manager == h.overriddenOwner {
			metadata = `"f:cagraft.dev/overridden": {}`
		}
		fields := `"f:metadata": {"f:annotations": {"f:any": {}, ` + metadata + `}}`
		if config != "" {
			fields += `, "f:webhooks": {'k:{"name":"a"}': {` + slot + `"f:clientConfig": {` + config + `}}}`
		}
		entries = append(entries, "{manager: "+manager+", operation: "+operation+", fieldsV1: {"+fields+"}}")
	}
	encoded, _ := json.Marshal(annotations) // strings cannot fail
	return testtarget.Parse(fmt.Sprintf("kind: ValidatingWebhookConfiguration\nmetadata: {name: hooks, annotations: %s, managedFields: [%s]}\nwebhooks: [{name: a, clientConfig: {%s, caBundle: %q}}]",
		encoded, strings.Join(entries, ", "), address, testtarget.Encode(pemOf(h.holds))))
}

func (h hook) view(former *hook, winner *state.Injection) state.View {
	view := state.View{Target: h.target(), Winners: state.Winners{"a": winner}}
	if former != nil {
		view.Former = map[string]target.Slot{"a": former.target().Slots[0]}
	}
	return view
}

func injection(name string, change func(*v1alpha1.CAInjectionSpec)) *state.Injection {
	obj := &v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name}}
	obj.Spec.Sources, obj.Spec.Targets = []v1alpha1.Source{{Inline: "read elsewhere"}}, []v1alpha1.TargetSelector{{Service: "hook"}}
	if change != nil {
		change(&obj.Spec)
	}
	return state.Compile(obj, nil)
}

func suspend(spec *v1alpha1.CAInjectionSpec)    { spec.Suspend = true }
func yield(spec *v1alpha1.CAInjectionSpec)      { spec.FieldOwnership.OnConflict = v1alpha1.Yield }
func sourceless(spec *v1alpha1.CAInjectionSpec) { spec.Sources = nil }

// describe has a few words for each thing that a plan does.
func describe(g Gomega, plan ssa.Plan) string {
	var steps []string
	for _, d := range plan {
		var written []string
		for _, c := range d.Write.Certificates() {
			written = append(written, strings.TrimPrefix(c.Subject, "CN="))
		}
		slices.Sort(written)
		for step, taken := range map[string]bool{
			"write " + strings.Join(written, " "): len(written) > 0, "mark " + string(d.Mark.State): d.Mark.Exists(),
			"unmark": d.Unmark, "remove": d.Remove, "tidy": d.Tidy, "evict " + text.List(d.Evict): len(d.Evict) > 0,
		} {
			if taken {
				steps = append(steps, step)
			}
		}
		if d.Mark.Exists() && len(written) > 0 {
			g.Expect(d.Mark.Bundle).To(Equal(target.Digest(d.Write.PEM())))
		}
	}
	slices.Sort(steps)
	return strings.Join(steps, ", ")
}

func TestAServedSlot(t *testing.T) {
	current, _ := bundle.Trusted(cas["ours"])
	for name, test := range map[string]struct {
		hook
		former    *hook
		change    func(*v1alpha1.CAInjectionSpec)
		unguarded bool
		want      string
	}{
		"is new":                      {want: "mark guarded, write ours"},
		"is new, without the guard":   {unguarded: true, want: "mark unguarded, write ours"},
		"is right":                    {hook: hook{holds: "ours", state: target.Guarded}},
		"lacks only its mark":         {hook: hook{holds: "ours"}, want: "mark guarded"},
		"was released":                {hook: hook{holds: "ours", state: target.Released}, want: "mark guarded"},
		"was another installation's":  {hook: hook{holds: "ours", state: target.Guarded, words: "installation=there"}, want: "mark guarded"},
		"has moved here":              {hook: hook{holds: "ours", state: target.Guarded, words: "server=team/other"}, want: "mark guarded"},
		"is overwritten":              {hook: hook{holds: "own", state: target.Guarded, claimant: "git"}, want: "write ours"},
		"has a stranger's claim":      {hook: hook{holds: "ours", state: target.Guarded, claimant: "other"}, want: "evict other"},
		"has one without the guard":   {hook: hook{holds: "ours", state: target.Unguarded, claimant: "other"}, unguarded: true},
		"has the deployer's claim":    {hook: hook{holds: "ours", state: target.Guarded, claimant: "git"}},
		"is yielded":                  {hook: hook{holds: "own", state: target.Unguarded, claimant: "git"}, change: yield, want: "unmark"},
		"is about to be yielded":      {hook: hook{holds: "ours", state: target.Guarded, overridden: "own", overriddenOwner: "git"}, change: yield, want: "mark unguarded, write ours own"},
		"has an operator's CA":        {hook: hook{holds: "next", claimant: "other"}, change: sourceless, want: "mark guarded"},
		"has only its deployer's":     {hook: hook{holds: "own", claimant: "git"}, change: sourceless},
		"has lost an operator's CA":   {hook: hook{state: target.Guarded, words: "deployer=git"}, former: &hook{holds: "ours", state: target.Guarded}, change: sourceless, want: "write ours"},
		"has lost another server's":   {former: &hook{holds: "ours", calls: "other", state: target.Guarded}, change: sourceless},
		"has lost its deployer's own": {former: &hook{holds: "own", claimant: "git"}, change: sourceless},
	} {
		g, in, b := NewWithT(t), injection("main", test.change), &state.Reading{}
		if !in.Sourceless {
			b.State = rotation.State{}.Next(rotation.Input{Current: current, Now: time.Now()})
		}
		plan := Decide(state.Installation{Name: "here", Guard: !test.unguarded}, in, b, in.Assign(test.view(test.former, in)), state.NoHold)
		g.Expect(describe(g, plan)).To(Equal(test.want), name)
	}
}

func TestASlotThatNoInjectionWrites(t *testing.T) {
	const url = "https://example.com"
	served := hook{holds: "ours", state: target.Guarded}
	for name, test := range map[string]struct {
		hook
		former            *hook
		winner            *state.Injection
		unread, unguarded bool
		verdict           Verdict
		want              string
	}{
		"is served":                      {hook: served, winner: injection("main", nil)},
		"has a new winner":               {hook: served, winner: injection("new", nil), want: "mark unguarded"},
		"has one that has yet to read":   {hook: served, winner: injection("new", nil), unread: true},
		"is suspended":                   {hook: served, winner: injection("main", suspend), want: "mark unguarded"},
		"has lost the guard":             {hook: served, winner: injection("main", nil), unguarded: true, want: "mark unguarded"},
		"was never served":               {hook: hook{holds: "own"}},
		"is another installation's":      {hook: hook{holds: "ours", state: target.Guarded, words: "installation=there"}},
		"is no longer selected":          {hook: served, want: "mark released"},
		"has a mark without a digest":    {hook: hook{holds: "next", state: target.Guarded, words: "server= bundle="}, want: "mark released"},
		"is released":                    {hook: hook{holds: "ours", state: target.Released}},
		"is released, and deployed over": {hook: hook{holds: "own", state: target.Released, claimant: "git"}, want: "unmark"},
		"was an operator's":              {hook: hook{holds: "ours", state: target.Guarded, words: "deployer=git"}, want: "unmark"},
		"was edited by hand":             {hook: hook{holds: "own", state: target.Unguarded, claimant: "other"}, former: &served, want: "unmark"},

		"the guard has undone the deployer's CA": {hook: hook{holds: "ours", state: target.Guarded, claimant: "git", overridden: "own"}, want: "mark released, write ours own"},
		"cagraft has overwritten that":           {hook: hook{holds: "ours", state: target.Guarded, overridden: "own", overriddenOwner: "git"}, want: "mark released, write ours own"},
		"it has overwritten a placeholder":       {hook: hook{holds: "ours", state: target.Guarded, overridden: "placeholder", overriddenOwner: "git"}, want: "mark released"},
		"a later deploy had no CA":               {hook: hook{holds: "ours", state: target.Guarded, overridden: "own"}, want: "mark released, tidy"},
		"someone has planted one":                {hook: hook{holds: "ours", state: target.Guarded, claimant: "git", overridden: "own", overriddenOwner: "other"}, want: "mark released, tidy"},
		"the repair has not come first":          {hook: hook{holds: "own", state: target.Unguarded, claimant: "git"}, former: &served, want: "mark released, write ours own"},
		"that deploy has also pruned the mark":   {hook: hook{holds: "own", claimant: "git"}, former: &served, want: "mark released, write ours own"},

		"has moved to a Service":       {hook: hook{holds: "ours", calls: "other", state: target.Guarded}, want: "mark unguarded"},
		"with a placeholder":           {hook: hook{holds: "placeholder", calls: "other", state: target.Unguarded, claimant: "git"}},
		"with a CA for that":           {hook: hook{holds: "own", calls: "other", state: target.Unguarded, claimant: "git"}, want: "unmark"},
		"has moved to a public URL":    {hook: hook{holds: "ours", calls: url, state: target.Guarded}, verdict: Unneeded, want: "remove, unmark"},
		"after its release":            {hook: hook{holds: "ours", calls: url, state: target.Released}, verdict: Unneeded, want: "remove, unmark"},
		"while it was still selected":  {hook: hook{holds: "ours", calls: url, state: target.Guarded, words: "server=example.com:443"}, verdict: Unneeded, want: "remove, unmark"},
		"and that one is not up yet":   {hook: hook{holds: "ours", calls: url, state: target.Guarded, words: "server=example.com:443"}, verdict: Unreachable, want: "mark unguarded"},
		"with our bundle in Git":       {hook: hook{holds: "ours", calls: url, state: target.Unguarded, claimant: "git"}, verdict: Unneeded},
		"to one that is not up yet":    {hook: hook{holds: "ours", calls: url, state: target.Unguarded}, verdict: Unreachable},
		"to one that needs the bundle": {hook: hook{holds: "ours", calls: url, state: target.Unguarded}, verdict: Needed, want: "mark released"},
		"has had its bundle removed":   {hook: hook{calls: url}, former: &hook{holds: "ours", calls: url, state: target.Guarded}},
	} {
		g := NewWithT(t)
		l := Cleanup{
			Self: state.Installation{Name: "here", Guard: !test.unguarded}, View: test.view(test.former, test.winner),
			Injection: func(state.Key) *state.Injection { return nil }, HasRead: func(*state.Injection) bool { return !test.unread },
		}
		l.Verdicts = map[target.Call]Verdict{l.Target.Slots[0].Call(): test.verdict}
		g.Expect(describe(g, l.Decide())).To(Equal(test.want), name)
	}
}
