//go:build e2e

// Package soak races a deployer's upgrades against constant source changes.
package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/testcert"
	"cagraft.dev/cagraft/tests/kit"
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

// next adds, drops, renames or reorders slots, and returns the manifest.
func (d *deployed) next(app kit.App, random *rand.Rand) string {
	if d.kind == target.CRD {
		if len(d.slots) > 0 {
			d.slots = nil
			return app.CRD("")
		}
		d.slots = []string{""}
		return app.Target(target.CRD)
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
	}
	s.Expect(live).To(Equal(d.slots), "a change by the deployer was lost")
}

func TestSoak(t *testing.T) {
	const patch, guard = "--server-side-apply=false", "--guard"
	for _, mode := range []string{"--server-side-apply=true", patch, guard} {
		t.Run(mode, func(t *testing.T) {
			s, random := suite.New(t), rand.New(rand.NewPCG(*seed, 0))
			s.SetDefaultEventuallyPollingInterval(10 * time.Millisecond)
			targets := []*deployed{{kind: target.CRD}, {kind: target.Validating}, {kind: target.Mutating}}
			s.Deploy(s.CRD(""), s.Webhooks(target.Validating), s.Webhooks(target.Mutating), s.Source(s.CA.PEM()), s.Injection())
			if mode == guard {
				s.UsePolicies("guard")
			}
			controller := s.Run(mode)
			stop := changeSources(s)

			for range *upgrades {
				d := targets[random.IntN(len(targets))]
				d.expectLive(s)
				manifest := d.next(s.App, random)
				d.upgrades++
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
				fmt.Printf("%s: %s: %d of %d upgrades fell into the window\n", mode, d.kind.Name, d.missed, d.upgrades)
				if mode == guard || mode == patch && d.kind != target.CRD {
					s.Expect(d.missed).To(BeZero())
				}
			}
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
