package migration

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"cagraft.dev/cagraft/internal/storage"
	"cagraft.dev/cagraft/internal/target"
)

func TestWhichChangesRestartAMigration(t *testing.T) {
	newCRD := func() *target.Target {
		return &target.Target{Kind: target.CRD, ObjectMeta: metav1.ObjectMeta{UID: "first"}, Versions: storage.Versions{
			All: []storage.Version{{Name: "v1", Served: true}, {Name: "v2", Served: true}}, Storage: "v2", Old: []string{"v1"}, Converts: true,
		}}
	}
	for name, test := range map[string]struct {
		change   func(*target.Target)
		restarts bool
	}{
		"only the resource version changes": {func(crd *target.Target) { crd.ResourceVersion = "2" }, false},
		"cagraft writes its annotation":     {func(crd *target.Target) { crd.Versions.Record.NeverRefuse = true }, false},
		"the CRD is recreated":              {func(crd *target.Target) { crd.UID = "second" }, true},
		"the storage version changes":       {func(crd *target.Target) { crd.Versions.Storage = "v1" }, true},
		"the old version is trimmed":        {func(crd *target.Target) { crd.Versions.Old = nil }, true},
		"a version is no longer served":     {func(crd *target.Target) { crd.Versions.All[0].Served = false }, true},
		"the conversion is dropped":         {func(crd *target.Target) { crd.Versions.Converts = false }, true},
		"a loss of fields is accepted":      {func(crd *target.Target) { crd.Versions.AllowsLossyMigration = true }, true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			old, current := newCRD(), newCRD()
			test.change(current)
			g.Expect(versionsChanged(event.UpdateEvent{ObjectOld: old, ObjectNew: current})).To(Equal(test.restarts))
			g.Expect(sighting{uid: old.UID, versions: old.Versions}.describes(current)).To(Equal(!test.restarts))
		})
	}
}

func TestRemainingDelay(t *testing.T) {
	since := time.Unix(1_000_000, 0)
	for name, test := range map[string]struct {
		old           []string
		elapsed, want time.Duration
	}{
		"the versions are new":      {[]string{"v1"}, 0, time.Minute},
		"part of the delay is over": {[]string{"v1"}, 45 * time.Second, 15 * time.Second},
		"the delay is over":         {[]string{"v1"}, time.Hour, 0},
		"there is no old version":   {nil, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			seen := sighting{versions: storage.Versions{Old: test.old}, since: since}
			NewWithT(t).Expect(seen.remaining(time.Minute, since.Add(test.elapsed))).To(Equal(test.want))
		})
	}
}
