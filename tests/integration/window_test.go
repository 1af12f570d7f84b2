package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// inWindow runs the controller with each release held back, until the function that it returns is called.
func inWindow(s *kit.Scenario, flags ...string) (*kit.Controller, func()) {
	valve := kit.NewValve().Shut()
	controller := s.RunWith(valve.OnRequests(kit.Request.IsRelease), flags...)
	s.T.Cleanup(valve.Open)
	return controller, valve.Open
}

func TestEachUpgradePassesInTheWindow(t *testing.T) {
	t.Parallel()
	all, upgrades := suite.New(t), kit.Upgrades()
	for i, upgrade := range upgrades {
		all.Deploy(upgrade.Before(all.Part(i)))
	}
	all.Deploy(all.Source(all.CA.PEM()), all.Injection("targets: [{labelSelector: {matchLabels: {app: "+all.Name+"}}}]"))
	_, release := inWindow(all, "--server-side-apply=auto", "--concurrent=16", "--trusted-namespaces="+all.Namespace)
	for i, upgrade := range upgrades {
		s := all.For(all.Part(i))
		s.AwaitWindow(upgrade.Kind)
		s.Expect(s.TryDeploy(upgrade.After(s.App))).To(Succeed(), upgrade.Name)
	}

	release()
	for i, upgrade := range upgrades {
		s := all.For(all.Part(i))
		want, err := target.BuiltIn.From(s.Parse(upgrade.After(s.App))[0])
		s.Expect(s.Slots(upgrade.Kind), err).To(HaveLen(len(want.Slots)), upgrade.Name)
		if len(want.Slots) > 0 {
			s.AwaitBundle(s.CA.PEM(), upgrade.Kind)
		}
	}
	all.AwaitReady("skipped 4")
}

func TestADeployInTheWindowIsNoConflictAndLosesNoCA(t *testing.T) {
	t.Parallel()
	s, adopted := suite.New(t), testcert.NewCA("adopted")
	s.Deploy(s.Target(target.CRD), s.Source(s.CA.PEM()), s.Injection("rotation: {}"))
	s.Overwrite(target.CRD, "cainjector", adopted.PEM())
	hook, deploys := kit.Times(4, kit.Request.IsRelease, func(w http.ResponseWriter, _ kit.Request, forward func(http.ResponseWriter)) {
		s.Deploy(s.Target(target.CRD))
		forward(w)
	})
	s.RunWith(hook, "--server-side-apply=auto")

	s.Expect(conditions.Has(s.AwaitReady(), contested)).To(BeFalse())
	s.Expect(deploys()).To(BeEquivalentTo(4))
	s.AwaitBundle(kit.PEM(s.CA, adopted), target.CRD)
}

func TestAnOperatorThatAppliesAtEachChangeRemovesTheBundleOnlyOnce(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.DeployAs("operator", s.Target(target.CRD), s.Source(s.CA.PEM()), s.Injection())
	var removals atomic.Int64
	s.RunWith(func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
		if r.IsRelease() {
			s.DeployAs("operator", s.Target(target.CRD))
			if s.Values(target.CRD)[0] == "" {
				removals.Add(1)
			}
		}
		forward(w)
	}, "--server-side-apply=auto")
	for range 3 {
		next := testcert.NewCA("next").PEM()
		s.DeployAs("operator", s.Source(next))
		s.AwaitBundle(next, target.CRD)
	}
	s.Expect(removals.Load()).To(BeEquivalentTo(1))
}

// unusualCRDs own what a plain copy of the live values would not give back.
func unusualCRDs(s *kit.Scenario) map[string]string {
	usual := s.Target(target.CRD)
	owner := fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: Namespace, name: %s, uid: deployed}]", s.Namespace)
	return map[string]string{
		"usual":             usual,
		"lists in metadata": kit.WithMetadata(kit.WithMetadata(usual, "finalizers: [example.com/deployed]"), owner),
		"empty metadata":    kit.WithMetadata(kit.WithMetadata(kit.WithMetadata(usual, "annotations: {}"), "finalizers: null"), "creationTimestamp: null"),
		"values that are not stored": strings.Replace(usual, "plural: widgets}", "plural: widgets, shortNames: []}\n  preserveUnknownFields: false", 1) +
			"status: {acceptedNames: {kind: '', plural: ''}, conditions: [], storedVersions: []}\n",
	}
}

func TestAWriteAsTheDeployerLeavesNoTrace(t *testing.T) {
	t.Parallel()
	undated := func(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
		entries = slices.Clone(entries)
		for i := range entries {
			entries[i].Time = nil
		}
		return entries
	}
	for name := range unusualCRDs(suite.New(t)) {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			s.Deploy(unusualCRDs(s)[name], s.Source(s.CA.PEM()), s.Injection())
			s.DeployAs("other", strings.Replace(s.Header(target.CRD), "labels: {app: "+s.Name+"}", "annotations: {a: b}\n  finalizers: [example.com/other]\n"+
				"  ownerReferences: [{apiVersion: v1, kind: Namespace, name: other, uid: other}]", 1))
			defer s.Kubectl("", "patch", "crd", s.Ref(target.CRD).Name, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
			// An old stamp shows whether the write has left its own.
			s.Kubectl("", "patch", "crd", s.Ref(target.CRD).Name, "--type=json", "-p", fmt.Sprintf(
				`[{"op": "replace", "path": "/metadata/managedFields/%d/time", "value": "2020-01-01T00:00:00Z"}]`, slices.Index(s.Managers(target.CRD), kit.Deployer)))
			before, claims := withoutBundles(s.Live(target.CRD)), s.Claims(target.CRD)
			controller := s.Run("--server-side-apply=auto")
			s.AwaitBundle(s.CA.PEM(), target.CRD)
			s.Expect(withoutBundles(s.Live(target.CRD))).To(Equal(before))

			t.Log("nor does a crash, but for the time of the deployer's entry")
			valve, next := kit.NewValve().Shut(), testcert.NewCA("next").PEM()
			defer valve.Open()
			controller.Intercept(valve.OnRequests(kit.Request.IsRelease))
			s.Deploy(s.Source(next))
			s.AwaitWindow(target.CRD)
			s.Expect(s.Managers(target.CRD)).NotTo(ContainElement("cagraft"))
			controller.Kill()
			s.Delete(s.Injection())
			s.Run().AwaitQuiet()
			s.AwaitBundle(next, target.CRD)
			s.Expect(undated(s.Claims(target.CRD))).To(ConsistOf(undated(claims)))
			s.Deploy(unusualCRDs(s)[name])
			s.Expect(s.Values(target.CRD)).To(ConsistOf(next))
			s.Expect(s.Slots(target.CRD)).To(ConsistOf(HaveField("Intact()", true)), "a deploy leaves the mark")
		})
	}
}

func TestCheckReleasesWhatACrashHasLeftInTheDeployersEntry(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.CRD), s.Source(s.CA.PEM()), s.Injection())
	controller, _ := inWindow(s, "--server-side-apply=auto")
	s.AwaitWindow(target.CRD)
	controller.Kill()
	leftover := func(state check.State) OmegaMatcher {
		return ContainElement(And(HaveField("Problem", check.LeftoverClaim), HaveField("State", state), HaveField("Manager", kit.Deployer)))
	}
	s.Expect(findings(s, 1, "--strict")).To(leftover(check.Warning))
	s.Expect(findings(s, 0, "--fix")).To(leftover(check.Fixed))
	s.Deploy(s.Target(target.CRD))
	s.AwaitBundle(s.CA.PEM(), target.CRD)
}

func TestTheDeployersOwnClaimOnTheRightBundleStays(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.WithBundle(s.CA.PEM()).Target(target.CRD), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitReady()
	s.Expect(controller.Requests(kit.Request.IsInjection)).To(BeEmpty())
	s.Expect(fieldsOf(s, target.CRD, kit.Deployer)).To(ContainSubstring("caBundle"))
}

func TestKubectlsLastAppliedConfigurationStays(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Kubectl(s.Target(target.CRD), "apply", "-f", "-")
	s.Kubectl(s.Target(target.CRD), "apply", "--server-side", "-f", "-")
	before := s.Live(target.CRD).GetAnnotations()
	s.Expect(before).To(HaveKey(corev1.LastAppliedConfigAnnotation))
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitBundle(s.CA.PEM(), target.CRD)
	s.Expect(s.Live(target.CRD).GetAnnotations()).To(HaveKeyWithValue(corev1.LastAppliedConfigAnnotation, before[corev1.LastAppliedConfigAnnotation]))
}
