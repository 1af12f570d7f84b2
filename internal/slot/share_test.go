package slot

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testtarget"
)

func TestTheSharesOfATargetNeverAddUpToMoreThanItHolds(t *testing.T) {
	g, served := NewWithT(t), func(target.Slot) bool { return true }
	hooks := testtarget.Webhooks("", "", "", "")
	whole := Share{hooks, hooks.Slots, served}.Room()
	g.Expect(whole + hooks.Size.Stored).To(Equal(target.StorageLimit - deployRoom))

	g.Expect(Share{hooks, hooks.Slots[:1], served}.Room()).To(Equal(whole / 4))
	g.Expect(Share{hooks, hooks.Slots[1:], served}.Room()).To(Equal(whole / 4 * 3))
	g.Expect(Share{hooks, hooks.Slots[:1], func(target.Slot) bool { return false }}.Room()).To(Equal(whole - 3*certificateSize))

	crowded := testtarget.Webhooks("", strings.Repeat("x", 1<<20))
	g.Expect(Share{crowded, crowded.Slots[:1], served}.Room()).To(Equal(whole - 1<<20))
}
