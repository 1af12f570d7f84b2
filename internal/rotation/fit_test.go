package rotation

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestWhatGivesWayWhenATargetIsFull(t *testing.T) {
	now := time.Now()
	old, current := testcert.NewCAOfSize("old", 1000).PEM(), testcert.NewCAOfSize("new", 1000).PEM()
	slots := []Slot{slot(t, "a", old)}
	before := State{}.Next(Input{Current: bundleOf(old), Overlap: time.Hour, Slots: slots, Now: now})
	unused := Input{Current: bundleOf(current), Overlap: time.Hour, Slots: slots, Now: now}
	inUse := unused
	inUse.KeepWhileInUse = true
	inUse.Use = func(bundle.Bundle) *Use {
		return &Use{Users: map[string]sets.Set[string]{bundleOf(old).Certificates()[0].Fingerprint: sets.New(slots[0].HostPort())}}
	}
	for name, test := range map[string]struct {
		in   Input
		room int
		want bundle.Bundle
	}{
		"both fit":                    {unused, 2500, bundleOf(old, current)},
		"nothing uses the old CA":     {unused, 1500, bundleOf(current)},
		"the server uses the old CA":  {inUse, 1500, bundleOf(old)},
		"a slot may stay as it is":    {inUse, 0, bundleOf(old)},
		"both fit, and both are used": {inUse, 2500, bundleOf(old, current)},
	} {
		NewWithT(t).Expect(before.Next(test.in).Fit(slots, test.room)[0].PEM()).To(Equal(test.want.PEM()), name)
	}
}
