package targetcache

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
	c := New(clock, func(old, current *target.Target) {
		told = append(told, cmp.Or(old, at("")).ResourceVersion+">"+cmp.Or(current, at("")).ResourceVersion)
	})

	c.Observe(at("8"))
	c.Record(at("10"))
	c.Observe(at("9")) // the watch lags
	c.Observe(at("12"))
	c.Record(at("11")) // the reply lags
	c.Record(at("14"))
	clock.Step(watchLag + time.Second)
	c.Observe(at("3")) // etcd was restored
	c.Forget(at("").Ref())
	c.Record(at("15"))

	NewWithT(t).Expect(told).To(Equal([]string{">8", "8>10", "10>12", "12>14", "14>3", "3>"}))
}

func TestOnlyAChangeOfValuesCounts(t *testing.T) {
	g, c, ref := NewWithT(t), New(clocktesting.NewFakeClock(time.Now()), func(_, _ *target.Target) {}), at("").Ref()
	c.Observe(at("1"))
	read := c.Sequence()

	c.Observe(at("2"))
	g.Expect(c.ChangedSince(ref, read)).To(BeFalse())
	c.Observe(at("3", target.Slot{}))
	g.Expect(c.ChangedSince(ref, read)).To(BeTrue())
	g.Expect(c.ChangedSince(ref, c.Sequence())).To(BeFalse())
}
