package state

import (
	"cmp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"cagraft.dev/cagraft/internal/target"
)

func at(version string, slots ...target.Slot) *target.Target {
	return &target.Target{Kind: target.CRD, ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "1", ResourceVersion: version}, Slots: slots}
}

func TestEachChangeIsToldAgainstTheNewestKnownVersion(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	var told []string
	c := NewStore(clock, Annotations{})
	c.Versions.Subscribe(func(change Change[target.Ref, *target.Target]) {
		told = append(told, cmp.Or(change.Old, at("")).ResourceVersion+">"+cmp.Or(change.Current, at("")).ResourceVersion)
	})

	c.Watched(nil, at("8"))
	c.Replied(at("10"))
	c.Watched(nil, at("9")) // the watch lags
	c.Watched(nil, at("12"))
	c.Replied(at("11")) // the reply lags
	c.Replied(at("14"))
	clock.Step(watchLag + time.Second)
	c.Watched(nil, at("3")) // etcd was restored
	c.Watched(at(""), nil)
	c.Replied(at("15"))

	NewWithT(t).Expect(told).To(Equal([]string{">8", "8>10", "10>12", "12>14", "14>3", "3>"}))
}

func TestOnlyAChangeOfValuesCounts(t *testing.T) {
	g, c, ref := NewWithT(t), newStore(), at("").Ref()
	c.Watched(nil, at("1"))
	read := c.Sequence()

	c.Watched(nil, at("2"))
	g.Expect(c.ChangedSince(ref, read)).To(BeFalse())
	c.Watched(nil, at("3", target.Slot{}))
	g.Expect(c.ChangedSince(ref, read)).To(BeTrue())
	g.Expect(c.ChangedSince(ref, c.Sequence())).To(BeFalse())
}
