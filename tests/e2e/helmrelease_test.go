//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// actions are the fields of a HelmRelease that say how it writes, with further ones for upgrades.
func actions(serverSide bool, upgrade ...string) string {
	return fmt.Sprintf("install: {serverSideApply: %t, disableWait: true}\nupgrade: {%s}", serverSide, strings.Join(upgrade, ", "))
}

const (
	noWait = "disableWait: true"
	// A test that expects no drift sets this only after the first injection: a write
	// between helm-controller's read and its dry run counts as drift.
	correctsDrift = "driftDetection: {mode: enabled}"
)

func onEitherSide(t *testing.T, test func(s *kit.Scenario, serverSide bool)) {
	t.Helper()
	for _, serverSide := range []bool{true, false} {
		t.Run(fmt.Sprint("serverSideApply=", serverSide), func(t *testing.T) { test(suite.New(t), serverSide) })
	}
}

// withAndWithoutGuard passes the flags that the controller is to have.
func withAndWithoutGuard(t *testing.T, test func(s *kit.Scenario, serverSide bool, flags []string)) {
	t.Helper()
	onEitherSide(t, func(s *kit.Scenario, serverSide bool) { test(s, serverSide, nil) })
	t.Run("guard", func(t *testing.T) {
		suite.New(t).UsePolicies("guard")
		onEitherSide(t, func(s *kit.Scenario, serverSide bool) { test(s, serverSide, []string{"--guard"}) })
	})
}

func TestUpgradesPassThroughAHelmRelease(t *testing.T) {
	t.Parallel()
	withAndWithoutGuard(t, func(s *kit.Scenario, serverSide bool, flags []string) {
		upgrades, flags := kit.Upgrades(), append(flags, "--trusted-namespaces="+s.Namespace)
		release := newRelease(s, actions(serverSide, noWait)).publish(commit(s, upgrades, false)...).awaitReady()
		controller := s.Run(flags...)
		s.AwaitReady(fmt.Sprintf("into %d targets", len(upgrades)))
		controller.AwaitQuiet()
		release.configure(actions(serverSide, noWait), correctsDrift)
		release.awaitReady().reconcile().awaitReady()
		controller.Shutdown()
		s.Expect(controller.TargetWrites()).To(BeEmpty())
		s.Expect(s.Events()).NotTo(ContainElement(ContainSubstring("Drift")))

		release.publish(commit(s, upgrades, true)...).awaitReady()

		for i, upgrade := range upgrades {
			upgraded, err := target.BuiltIn.From(s.Parse(upgrade.After(s.Part(i)))[0])
			s.Expect(s.For(s.Part(i)).Slots(upgrade.Kind), err).To(HaveLen(len(upgraded.Slots)), upgrade.Name)
		}
		s.Run(flags...)
		s.AwaitReady("skipped 4")
	})
}

func TestARollbackDropsInjectedSlots(t *testing.T) {
	t.Parallel()
	withAndWithoutGuard(t, func(s *kit.Scenario, serverSide bool, flags []string) {
		s.Deploy(s.Source(s.CA.PEM()), s.Injection())
		s.Run(flags...)
		release := newRelease(s, actions(serverSide, "timeout: 4s", "remediation: {remediateLastFailure: true}"), "rollback: {"+noWait+"}").
			publish(s.CRD(""), s.Webhooks(target.Validating, "a")).awaitReady()
		neverReady := "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}"

		release.publish(s.Target(target.CRD), s.Target(target.Validating), neverReady)
		s.Eventually(s.Values).WithArguments(target.CRD).Should(ConsistOf(s.CA.PEM()))
		s.Eventually(s.Values).WithArguments(target.Validating).Should(And(HaveLen(3), HaveEach(s.CA.PEM())))

		s.Eventually(release.condition).WithArguments("Remediated").Should(HavePrefix("True RollbackSucceeded"))
		s.Expect(s.Slots(target.CRD)).To(BeEmpty())
		s.Expect(s.Values(target.Validating)).To(ConsistOf(s.CA.PEM()))
	})
}

func TestTheGuardUnderAHelmRelease(t *testing.T) {
	t.Parallel()
	onEitherSide(t, func(s *kit.Scenario, serverSide bool) {
		release, deploys := newRelease(s, actions(serverSide, noWait)), 0
		underTheGuard(s, func(manifests string) {
			deploys++
			if deploys == 2 {
				release.configure(actions(serverSide, noWait), correctsDrift)
			}
			release.publish(manifests).awaitReady().reconcile().awaitReady()
		})
		s.Expect(s.Events()).NotTo(ContainElement(ContainSubstring("Drift")))
	})
}

func TestAHelmReleaseThatOverwritesIsNamed(t *testing.T) {
	t.Parallel()
	named := func(s *kit.Scenario, kind *target.Kind, remedy string) {
		s.Await("main", v1alpha1.ContestedCondition, v1alpha1.PlaceholderReason, remedy+" of HelmRelease "+s.Namespace+"/widgets")
		s.AwaitBundle(s.CA.PEM(), kind)
	}
	inject := func(s *kit.Scenario) {
		s.Deploy(s.Source(s.CA.PEM()), s.Injection())
		s.Run()
		s.AwaitReady()
	}
	t.Run("when it corrects drift", func(t *testing.T) {
		onEitherSide(t, func(s *kit.Scenario, serverSide bool) {
			release := newRelease(s, actions(serverSide, noWait), correctsDrift).publish(s.WithBundle("\n").Webhooks(target.Validating, "a")).awaitReady()
			inject(s)
			release.reconcile()
			named(s, target.Validating, "spec.postRenderers")

			release.configure(actions(serverSide, noWait), correctsDrift, withoutPlaceholders(s, s.WithBundle("\n").Webhooks(target.Validating, "a")))
			release.awaitReady()
			s.AwaitBundle(s.CA.PEM(), target.Validating)
			s.RequestReconcile()
			s.AwaitNo(v1alpha1.ContestedCondition)
			version := s.Live(target.Validating).GetResourceVersion()
			release.reconcile().awaitReady()
			s.Expect(s.Live(target.Validating).GetResourceVersion()).To(Equal(version))
		})
	})
	t.Run("when it writes an empty bundle", func(t *testing.T) {
		onEitherSide(t, func(s *kit.Scenario, serverSide bool) {
			manifest := s.WithBundle("").Target(target.Validating)
			release := newRelease(s, actions(serverSide, noWait)).publish(manifest).awaitReady()
			inject(s)
			release.publish(manifest).awaitReady()
			named(s, target.Validating, "spec.postRenderers")
		})
	})
	t.Run("when it replaces its CRDs", func(t *testing.T) {
		onEitherSide(t, func(s *kit.Scenario, serverSide bool) {
			release := newRelease(s, actions(serverSide, noWait, "crds: CreateReplace")).publishWithCRDs(s.Target(target.CRD)).awaitReady()
			inject(s)
			generation := s.Live(target.CRD).GetGeneration()
			release.publishWithCRDs(s.Target(target.CRD)).awaitReady()
			if serverSide {
				s.Expect(s.Live(target.CRD).GetGeneration()).To(Equal(generation))
			} else {
				named(s, target.CRD, "the crds/ folder")
			}
			release.publishWithCRDs(s.CRD("")).awaitReady()
			s.Expect(s.Slots(target.CRD)).To(BeEmpty())
		})
	})
}

func TestTheGuardKeepsTheBundleOfAReplacedCRD(t *testing.T) {
	t.Parallel()
	suite.New(t).UsePolicies("guard")
	onEitherSide(t, func(s *kit.Scenario, serverSide bool) {
		release := newRelease(s, actions(serverSide, noWait, "crds: CreateReplace")).publishWithCRDs(s.Target(target.CRD)).awaitReady()
		s.Deploy(s.Source(s.CA.PEM()), s.Injection())
		controller := s.Run("--guard")
		s.AwaitGuarded()
		controller.Kill()

		for _, app := range []kit.App{s.App, s.WithBundle("\n")} {
			release.publishWithCRDs(app.Target(target.CRD)).awaitReady()
			s.Expect(s.Values(target.CRD)).To(ConsistOf(s.CA.PEM()))
		}
		release.publishWithCRDs(s.CRD("")).awaitReady()
		s.Expect(s.Slots(target.CRD)).To(BeEmpty())
	})
}

// blockedRelease returns one whose upgrade a claim has failed.
func blockedRelease(s *kit.Scenario, upgrade ...string) *repo {
	release := newRelease(s, actions(true, append(upgrade, noWait)...)).publish(s.Target(target.CRD), s.Target(target.Validating)).awaitReady()
	s.DeployAs("cainjector", s.Injected(target.CRD, s.CA.PEM()), s.Injected(target.Validating, s.CA.PEM()))
	release.publish(s.CRD(""), s.Webhooks(target.Validating, "a")).awaitFailure(blocked)
	return release
}

func TestABlockedHelmReleaseIsWoken(t *testing.T) {
	t.Parallel()
	for name, upgrade := range map[string][]string{
		"stalled": nil, "rolled back": {"remediation: {retries: 1}"}, "RetryOnFailure": {"strategy: {name: RetryOnFailure, retryInterval: 1h}"},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			release := blockedRelease(s, upgrade...)
			if name != "RetryOnFailure" {
				s.Eventually(release.condition).WithArguments(meta.StalledCondition).Should(HavePrefix("True " + kit.Quoted("RetriesExceeded")))
			}
			controller := s.Run()

			cure(s)

			release.awaitReady()
			s.Expect(s.Slots(target.CRD)).To(BeEmpty())
			s.Expect(resets(controller)()).To(HaveLen(1))
		})
	}
}

func TestCheckWakesEitherDeployerOrPrintsTheCommand(t *testing.T) {
	t.Parallel()
	for kind, block := range map[string]func(*kit.Scenario) *repo{
		ownership.HelmRelease: func(s *kit.Scenario) *repo {
			return blockedRelease(s).awaitStalled()
		},
		ownership.Kustomization: func(s *kit.Scenario) *repo {
			return stuck(s, func() { s.Overwrite(target.CRD, "cainjector", s.CA.PEM()) })
		},
	} {
		t.Run(kind, func(t *testing.T) {
			s := suite.New(t)
			deployer := block(s)
			s.Expect(s.Check("--fix")).To(And(HaveField("Code", 0), HaveField("Stderr", ContainSubstring("asked "+kind))))
			deployer.awaitReady()
		})
		t.Run(kind+" without the permission", func(t *testing.T) {
			s := suite.New(t)
			deployer := block(s)
			s.Kubectl("", "create", "clusterrolebinding", s.Name, "--clusterrole=cagraft-targets", "--user="+s.Name)
			result := s.Check("--fix", "--as="+s.Name)
			s.Expect(result.Code).To(BeZero(), result.Stderr)
			if kind == ownership.HelmRelease {
				s.Expect(deployer.reconcile().condition(meta.StalledCondition)).To(HavePrefix("True"), "requestedAt alone does nothing")
			}
			s.Expect(deployer.ready()).To(HavePrefix("False"))

			s.Kubectl("", kit.Command(regexp.MustCompile("cannot ask.*").FindString(result.Stderr))...)

			deployer.awaitReady()
		})
	}
}
