package ssa

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/tests/testtarget"
)

func TestALowerSizeLimitIsLearntForOneTargetAlone(t *testing.T) {
	g, m := NewWithT(t), NewManager(nil, Auto, clock.RealClock{})
	refused, other := testtarget.Webhooks(""), testtarget.Webhooks("")
	refused.UID, other.UID = "refused", "other"
	write := change{values: Plan{{Slot: refused.Slots[0], Write: want}}}
	m.noteTooLarge(refused, sizeAfter(refused, write))
	g.Expect(m.checkSize(refused, write)).To(MatchError(ContainSubstring("size limit")))
	g.Expect(m.checkSize(other, write)).To(Succeed())
}
