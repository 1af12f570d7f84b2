//go:build e2e

// Package soak races a deployer's upgrades against constant source changes.
package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

var (
	upgrades = flag.Int("upgrades", 1000, "upgrades in each mode")
	seed     = flag.Uint64("seed", 1, "seed of the upgrades")

	suite kit.Suite
)

const (
	sourceChangeEvery = 100 * time.Millisecond
	maxPause          = 40 * time.Millisecond // between upgrades
)

func TestMain(m *testing.M) { os.Exit(suite.Main(m, nil)) }

// deployed is one target, and the slots that the deployer last gave it.
type deployed struct {
	kind             *target.Kind
	slots            []string
	upgrades, missed int
}

// path is new with each upgrade, so that an older one shows a lost change.
func (d *deployed) path() string { return fmt.Sprint("/convert/", d.upgrades) }

// next adds, drops, changes, renames or reorders slots, and returns the manifest.
func (d *deployed) next(app kit.App, random *rand.Rand) string {
	if d.kind == target.CRD {
		if len(d.slots) > 0 && random.IntN(2) == 0 {
			d.slots = nil
			return app.CRD([]string{"", "conversion: {strategy: None}"}[random.IntN(2)])
		}
		d.slots = []string{""}
		return app.CRD(app.Conversion(app.ViaService(d.path())))
	}
	names := []string{"a", "b", "c", "d", "e"}
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	names = names[:random.IntN(len(names))]
	d.slots = nil
	for _, name := range names {
		d.slots = append(d.slots, kit.Hook(name))
	}
	return app.Webhooks(d.kind, names...)
}

func (d *deployed) expectLive(s *kit.Scenario) {
	s.T.Helper()
	var live []string
	for _, slot := range s.Slots(d.kind) {
		live = append(live, slot.Name)
		if d.kind == target.CRD {
			s.Expect(slot.Config).To(HaveKeyWithValue("service", HaveKeyWithValue("path", d.path())), "a change by the deployer was lost")
		}
	}
	s.Expect(live).To(Equal(d.slots), "a change by the deployer was lost")
}

func TestSoak(t *testing.T) {
	const auto, apply, patch, guard = "--server-side-apply=auto", "--server-side-apply=true", "--server-side-apply=false", "--guard"
	modes := []string{auto, apply, patch}
	if suite.HasPolicies() {
		modes = append(modes, guard)
	}
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) {
			s, random := suite.New(t), rand.New(rand.NewPCG(*seed, 0))
			s.SetDefaultEventuallyPollingInterval(10 * time.Millisecond)
			targets := []*deployed{{kind: target.CRD}, {kind: target.Validating}, {kind: target.Mutating}}
			s.Deploy(s.CRD(""), s.Webhooks(target.Validating), s.Webhooks(target.Mutating), s.Source(s.CA.PEM()), s.Injection())
			if mode == guard {
				s.UsePolicies("guard")
			}
			controller := s.Run(mode)
			stop, gaps := changeSources(s), watchGaps(s, target.CRD)

			for range *upgrades {
				d := targets[random.IntN(len(targets))]
				d.expectLive(s)
				d.upgrades++
				manifest := d.next(s.App, random)
				if err := s.TryDeploy(manifest); err != nil {
					s.Expect(err).To(MatchError(apierrors.IsInvalid, "IsInvalid"))
					d.missed++
					s.Eventually(s.TryDeploy).WithArguments(manifest).Should(Succeed())
				}
				time.Sleep(time.Duration(random.Int64N(int64(maxPause))))
			}

			changes := stop()
			for _, d := range targets {
				d.expectLive(s)
				fmt.Printf("%s: %s: %d of %d upgrades were rejected\n", mode, d.kind.Name, d.missed, d.upgrades)
				mayBlock := mode == patch && d.kind == target.CRD || mode == apply && d.kind != target.CRD
				if !mayBlock {
					s.Expect(d.missed).To(BeZero())
				}
			}
			fmt.Printf("%s: %s\n", mode, gaps())
			fmt.Printf("%s: %d source changes; %s\n", mode, changes, kit.ClaimWindow(controller.Metrics()))

			s.Deploy(s.Source(s.CA.PEM()))
			s.Eventually(func() error {
				return s.TryDeploy(s.Target(target.CRD), s.Target(target.Validating), s.Target(target.Mutating))
			}).Should(Succeed())
			s.AwaitBundle(s.CA.PEM(), target.CRD, target.Validating, target.Mutating)
			s.AwaitReady("into 3 targets")
		})
	}
}

// changeSources replaces the CA until stop is called, which returns how often it did.
func changeSources(s *kit.Scenario) (stop func() int) {
	changes := 0
	halt := s.Every(sourceChangeEvery, func() {
		s.Deploy(s.Source(testcert.NewCA("soak").PEM()))
		changes++
	})
	return func() int {
		halt()
		return changes
	}
}

// watchGaps times each spell in which a slot that had a bundle is without one.
// The function that it returns ends that, and sums them up.
func watchGaps(s *kit.Scenario, kind *target.Kind) func() string {
	var gaps []time.Duration
	var since time.Time
	held := false
	stop := s.React(kind, func(t *target.Target) {
		empty := len(t.Slots) > 0 && t.Slots[0].Value() == ""
		switch {
		case held && empty:
			since = time.Now()
		case !empty && !since.IsZero():
			gaps, since = append(gaps, time.Since(since).Round(time.Millisecond)), time.Time{}
		}
		held = len(t.Slots) > 0 && !empty
	})
	return func() string {
		stop()
		if len(gaps) == 0 {
			return "no upgrade left a " + kind.Name + " without its bundle"
		}
		slices.Sort(gaps)
		return fmt.Sprintf("%d upgrades left a %s without its bundle, half for up to %s, the longest for %s", len(gaps), kind.Name, gaps[len(gaps)/2], gaps[len(gaps)-1])
	}
}
