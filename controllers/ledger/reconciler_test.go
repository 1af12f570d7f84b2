package ledger

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

func TestALedgerEntryBecomesAMark(t *testing.T) {
	ca, operators := testcert.NewCA("ours").PEM(), testcert.NewCA("operator").PEM()
	holding := func(value string) target.Slot { return testtarget.Webhooks(value).Slots[0] }
	mark := func(server string, markState target.MarkState) target.Mark {
		return target.Mark{Slot: "a", InjectedBy: "team/main", Installation: "here", Server: server, Bundle: target.Digest(ca), State: markState}
	}
	claimed, marked := holding(ca), holding(ca)
	claimed.Claims = []ownership.Claim{{Manager: "other", Bundle: true}}
	marked.Mark = mark("team/hook", target.Guarded)
	sourceless := &state.Injection{Sourceless: true}

	for name, test := range map[string]struct {
		slot   target.Slot
		winner *state.Injection
		// server, released and kept are from the ledger's entry. The server is team/hook by default.
		server    string
		released  bool
		kept      string
		wantMark  target.Mark
		wantWrite string
	}{
		"nothing serves the slot":             {slot: holding(ca), wantMark: mark("team/hook", target.Unguarded)},
		"the slot was released":               {slot: holding(ca), released: true, wantMark: mark("team/hook", target.Released)},
		"the winner is suspended":             {slot: holding(ca), winner: &state.Injection{Suspended: true}, wantMark: mark("team/hook", target.Unguarded)},
		"an IPv6 address loses its brackets":  {slot: holding(ca), server: "[::1]:443", wantMark: mark("::1:443", target.Unguarded)},
		"an active winner marks its own slot": {slot: holding(ca), winner: &state.Injection{}},
		"the slot is already marked":          {slot: marked},
		"another manager owns the bundle":     {slot: claimed},
		"the slot is empty":                   {slot: holding("")},
		"the bundle is an operator's":         {slot: holding(operators), kept: operators},

		"an operator's bundle replaces a placeholder": {slot: holding("\n"), winner: sourceless, kept: operators, wantWrite: operators},
		"an operator has written a newer bundle":      {slot: holding(ca), winner: sourceless, kept: operators},
		"the kept bundle was for another server":      {slot: holding(""), winner: sourceless, server: "team/other", kept: operators},
		"a winner with sources needs no kept bundle":  {slot: holding(""), winner: &state.Injection{}, kept: operators},
		"a suspended winner restores nothing":         {slot: holding(""), winner: &state.Injection{Sourceless: true, Suspended: true}, kept: operators},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			r := &Reconciler{State: &state.State{Installation: state.Installation{Name: "here"}}}
			entry := v1alpha1.ServedSlots{Injection: "team/main", Server: cmp.Or(test.server, "team/hook"), Released: test.released}
			decision := r.decide(test.slot, test.winner, entry, test.kept)
			g.Expect(decision.Mark).To(Equal(test.wantMark))
			g.Expect(decision.Write.PEM()).To(Equal(test.wantWrite))
		})
	}
}
