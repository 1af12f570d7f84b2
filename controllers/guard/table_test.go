package guard

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/state"
)

func newResults() (*results, state.Key) {
	shared := &state.State{Store: state.NewStore(clock.RealClock{}, state.Annotations{})}
	in := state.Compile(&v1alpha1.CAInjection{ObjectMeta: metav1.ObjectMeta{Namespace: "app", Name: "a"}}, nil)
	shared.SetInjection(in.Key, in)
	return &results{shared: shared, unsaved: sets.New[state.Key]()}, in.Key
}

func TestAChangeDuringAWriteStaysPending(t *testing.T) {
	g := NewWithT(t)
	r, key := newResults()
	r.pend([]state.Key{key})
	begun := r.begin()
	r.pend([]state.Key{key})

	r.finish(begun, nil, nil)
	g.Expect(r.shared.Saved.Get(key)).To(Equal(state.Saved{Pending: true}))

	r.finish(r.begin(), sets.New(key), nil)
	g.Expect(r.shared.Saved.Get(key)).To(Equal(state.Saved{Omitted: true}))
}

func TestNoStatusWaitsForATableThatCannotBeStored(t *testing.T) {
	r, key := newResults()
	r.finish(r.begin(), nil, errors.New("refused"))

	r.pend([]state.Key{key})

	NewWithT(t).Expect(r.shared.Saved.Get(key)).To(Equal(state.Saved{Problem: "refused"}))
}

func TestTheResultOfADeletedInjectionIsForgotten(t *testing.T) {
	r, key := newResults()
	r.pend([]state.Key{key})
	r.shared.SetInjection(key, nil)

	r.finish(r.begin(), nil, nil)

	NewWithT(t).Expect(r.shared.Saved.Keys()).To(BeEmpty())
}

func TestSubscribersAreToldOfEachChangeOnceAndWithNoLockHeld(t *testing.T) {
	r, key := newResults()
	var unlocked []bool
	r.shared.SavedChanges.Subscribe(func(state.Change[state.Key, state.Saved]) {
		free := r.mu.TryLock()
		if free {
			r.mu.Unlock()
		}
		unlocked = append(unlocked, free)
	})

	r.pend([]state.Key{key, key})
	r.finish(r.begin(), nil, nil)
	r.finish(r.begin(), nil, nil)

	NewWithT(t).Expect(unlocked).To(HaveExactElements(true, true))
}

func TestALargerTableIsWrittenLessOften(t *testing.T) {
	g := NewWithT(t)
	withBundle := func(size int) time.Duration {
		return pauseAfter(v1alpha1.InjectionTableSpec{Bundles: map[string][]byte{"a": make([]byte, size)}})
	}
	g.Expect(withBundle(0)).To(Equal(minPause))
	g.Expect(withBundle(160 << 10)).To(Equal(minPause + maxPause/2))
	g.Expect(withBundle(1 << 20)).To(Equal(maxPause))
}
