package ssa

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
)

var want, _ = bundle.Trusted(testcert.NewCA("ca").PEM())

// What a manager can own of the webhook "a", as the API server records it.
const (
	ownsSlot    = `{".": {}, "f:name": {}, "f:clientConfig": {"f:url": {}}}`
	ownsAll     = `{".": {}, "f:name": {}, "f:clientConfig": {"f:url": {}, "f:caBundle": {}}}`
	byApply     = `{".": {}, "f:name": {}, "f:clientConfig": {"f:caBundle": {}}}`
	byUpdate    = `{"f:clientConfig": {"f:caBundle": {}}}`
	bareKey     = `{".": {}, "f:name": {}}`
	withAnother = `{".": {}, "f:name": {}, "f:failurePolicy": {}, "f:clientConfig": {"f:caBundle": {}}}`
)

// webhook has one slot with that value. Each claim is "manager=fields".
func webhook(tb testing.TB, value string, claims ...string) *unstructured.Unstructured {
	tb.Helper()
	var entries []string
	for _, claim := range claims {
		manager, fields, _ := strings.Cut(claim, "=")
		operation := "Apply"
		if fields == byUpdate {
			operation = "Update"
		}
		entries = append(entries, fmt.Sprintf(`{manager: %s, operation: %s, fieldsV1: {"f:webhooks": {'k:{"name":"a"}': %s}}}`, manager, operation, fields))
	}
	u := &unstructured.Unstructured{}
	NewWithT(tb).Expect(yaml.Unmarshal(fmt.Appendf(nil,
		"kind: ValidatingWebhookConfiguration\nmetadata: {managedFields: [%s]}\nwebhooks: [{name: a, clientConfig: {caBundle: %q}}]",
		strings.Join(entries, ", "), encode(value)), u)).To(Succeed())
	return u
}

func slotOf(tb testing.TB, u *unstructured.Unstructured) target.Slot {
	tb.Helper()
	t, err := target.BuiltIn.From(u)
	NewWithT(tb).Expect(err).NotTo(HaveOccurred())
	return t.Slots[0]
}

func summary(d Decision) string {
	var blockers []string
	for _, c := range d.Slot.Claims {
		if c.Blocks && c.Manager != ownership.FieldManager && !slices.Contains(d.Evict, c.Manager) {
			blockers = append(blockers, c.Manager)
		}
	}
	return fmt.Sprintf("write=%t evict=%v yield=%v blockers=%v", !d.Write.Empty(), d.Evict, d.YieldTo, blockers)
}

func TestDecide(t *testing.T) {
	const override, yield = v1alpha1.Override, v1alpha1.Yield
	for name, test := range map[string]struct {
		value      string
		claim      string
		onConflict v1alpha1.ConflictPolicy
		want       string
	}{
		"empty":                           {"", "git=" + ownsSlot, yield, "write=true evict=[] yield=[] blockers=[]"},
		"right":                           {want.PEM(), "git=" + ownsSlot, override, "write=false evict=[] yield=[] blockers=[]"},
		"wrong, and nobody's":             {"x", "git=" + ownsSlot, yield, "write=true evict=[] yield=[] blockers=[]"},
		"a placeholder, overridden":       {"\n", "git=" + ownsAll, override, "write=true evict=[] yield=[] blockers=[]"},
		"a placeholder, yielded to":       {"\n", "git=" + ownsAll, yield, "write=false evict=[] yield=[git] blockers=[]"},
		"right, and in Git":               {want.PEM(), "git=" + ownsAll, yield, "write=false evict=[] yield=[] blockers=[]"},
		"right, and the old injector's":   {want.PEM(), "old=" + byApply, yield, "write=false evict=[old] yield=[] blockers=[]"},
		"wrong, and the old injector's":   {"x", "old=" + byUpdate, yield, "write=true evict=[old] yield=[] blockers=[]"},
		"the old injector's bare key":     {want.PEM(), "old=" + bareKey, yield, "write=false evict=[old] yield=[] blockers=[]"},
		"the old injector's other field":  {want.PEM(), "old=" + withAnother, yield, "write=false evict=[old] yield=[] blockers=[]"},
		"the old injector as deployer":    {want.PEM(), "old=" + ownsSlot, yield, "write=false evict=[] yield=[] blockers=[]"},
		"a stranger's Apply":              {want.PEM(), "who=" + byApply, yield, "write=false evict=[] yield=[] blockers=[who]"},
		"a stranger's Update":             {want.PEM(), "who=" + byUpdate, yield, "write=false evict=[] yield=[] blockers=[]"},
		"our own claim is not a conflict": {"x", "cagraft=" + byApply, yield, "write=true evict=[] yield=[] blockers=[]"},
	} {
		t.Run(name, func(t *testing.T) {
			policy := FieldOwnerPolicy{Owner: ownership.FieldManager, TakeOverFrom: []string{"old"}, OnConflict: test.onConflict}
			NewWithT(t).Expect(summary(policy.Decide(slotOf(t, webhook(t, test.value, test.claim)), want))).To(Equal(test.want))
		})
	}
}

func TestDecisionsKeepThePolicy(t *testing.T) {
	g := NewWithT(t)
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 500 {
		var claims []string
		for _, manager := range []string{"git", "old", "who", ownership.FieldManager} {
			if random.IntN(2) == 0 {
				claims = append(claims, manager+"="+pick(ownsSlot, ownsAll, byApply, byUpdate, bareKey, withAnother))
			}
		}
		policy := FieldOwnerPolicy{Owner: ownership.FieldManager, TakeOverFrom: []string{pick("old", "git", ownership.FieldManager)}, OnConflict: v1alpha1.ConflictPolicy(pick("Override", "Yield"))}
		slot := slotOf(t, webhook(t, pick("", "x", want.PEM()), claims...))

		d := policy.Decide(slot, want)

		about := fmt.Sprint(policy, claims)
		wrong := slot.Value() != want.PEM()
		g.Expect(!d.Write.Empty() || len(d.YieldTo) > 0).To(Equal(wrong), about)
		g.Expect(policy.TakeOverFrom).To(ContainElements(d.Evict), about)
		g.Expect(slices.Concat(d.Evict, d.YieldTo)).NotTo(ContainElement(ownership.FieldManager), about)
		if len(d.YieldTo) > 0 {
			g.Expect(policy.OnConflict).To(Equal(v1alpha1.Yield), about)
			g.Expect(d.Write.Empty()).To(BeTrue(), about)
		}
	}
}
