package integration

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	ssaerrors "github.com/fluxcd/pkg/ssa/errors"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// storeOld deploys Widgets as v1, and then the release that stores v2. The manifests have the CA, so that no controller is needed.
func storeOld(s *kit.Scenario, names ...string) *kit.Webhook {
	s.T.Helper()
	webhook := s.ServeWebhook()
	webhook.Move(kit.WidgetMoves)
	s.Deploy(s.Release(true, "v2", "v1"))
	s.Overwrite(target.CRD, "cainjector", s.CA.PEM())
	for _, name := range names {
		s.Eventually(s.TryDeploy).WithArguments(s.Widget(name)).Should(Succeed())
	}
	s.Deploy(s.Release(true, "v1", "v2"))
	return webhook
}

func awaitOldVersion(s *kit.Scenario, texts ...string) {
	s.T.Helper()
	s.Await("main", v1alpha1.StorageMigratedCondition, v1alpha1.OldStoredVersionReason, texts...)
}

// useConversionCheck returns once the controller has removed cainjector's claim, which it does when the policy acts.
func useConversionCheck(s *kit.Scenario, flags ...string) *kit.Controller {
	s.T.Helper()
	suite.Need(s.T, "conversion-check", 30)
	s.UseConversionCheck()
	controller := s.Run(flags...)
	s.AwaitConversionCheck(s.Ref(target.CRD).Name, true)
	controller.Shutdown()
	controller = s.Run(flags...)
	s.Eventually(s.Managers).WithArguments(target.CRD).ShouldNot(ContainElement("cainjector"))
	return controller
}

func checked(s *kit.Scenario, stdin string, args ...string) (report check.Report, code int) {
	s.T.Helper()
	result := s.Cagraft(s.Cluster.Kubeconfig, stdin, append([]string{"check", "-l", "app=" + s.Name, "-o", "json"}, args...)...)
	s.Expect(json.Unmarshal([]byte(result.Stdout), &report)).To(Succeed(), result.Stderr)
	return report, result.Code
}

func isFinding(state check.State, problem check.Problem, dataLoss bool, message string) OmegaMatcher {
	return And(HaveField("State", state), HaveField("Problem", problem), HaveField("DataLoss", dataLoss), HaveField("Message", ContainSubstring(message)))
}

func TestALossyDropIsRefusedUntilTheObjectsAreMigrated(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	storeOld(s, "one")
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	useConversionCheck(s).Shutdown()
	s.Run()
	awaitOldVersion(s, "stored as v1 loses spec.colour", "--migrate-storage="+s.Group())
	s.AwaitReady()

	for _, commit := range []string{s.Release(false, "v1", "v2"), s.Release(false, "v1", "v2", "v3")} {
		err := s.TryDeploy(commit)
		s.Expect(err).To(And(MatchError(apierrors.IsForbidden, "Forbidden"), MatchError(ContainSubstring(kit.Quoted("would lose fields without the conversion webhook")))))
		s.Expect(ssaerrors.IsImmutableError(err)).To(BeFalse(), "or Flux's force would delete the CRD")
		report, code := checked(s, commit, "-f", "-", "--live")
		s.Expect(report.Findings).To(ContainElement(isFinding(check.Blocks, check.OldStoredVersion, false, "--migrate-storage")))
		s.Expect(code).To(Equal(1))
	}
	s.Expect(s.TryDeploy(s.Release(true, "v2"))).To(MatchError(ContainSubstring(kit.Quoted("status.storedVersions[0]: Invalid value"))))

	s.Expect(s.Check("--fix", "--migrate-storage", "--migrate-storage-after=1s").Code).To(BeZero())
	s.Await("main", v1alpha1.StorageMigratedCondition, v1alpha1.MigratedReason)
	s.Expect(s.TryDeploy(s.Release(false, "v2", "v1"))).To(MatchError(ContainSubstring("Deploy a release that stores v1")), "a rollback would lose fields too")
	s.Deploy(s.Release(false, "v2"))
	s.Eventually(s.Colour).WithArguments("one").Should(Equal("green"))
	s.Eventually(func() map[string]string { return s.Live(target.CRD).GetAnnotations() }).Should(BeEmpty())
}

func TestALossIsReportedAndARevertSavesTheObjects(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	storeOld(s, "one")
	s.Deploy(s.Source(s.CA.PEM()), s.Injection(), kit.MigrationRole(s.Group()))
	useConversionCheck(s).Shutdown()

	// The commit also gives v1 the schema of v2, so that only the record tells of the loss.
	accepted := kit.WithMetadata(s.Release(false, "v1", "v2"), `annotations: {cagraft.dev/allow-lossy-conversion-drop: "true"}`)
	accepted = strings.Replace(accepted, "{colour: {type: string}}", "{paint: {type: object, properties: {colour: {type: string}}}}", 1)
	s.Deploy(accepted)
	s.Eventually(s.Colour).WithArguments("one").Should(BeEmpty())
	controller := s.Run(kit.MigrationFlags(s.Group())...)
	awaitOldVersion(s, "DATA LOSS", "still saves each object that has not been written since", "would make the loss of fields final")
	s.Expect(controller.Metrics()).To(MatchRegexp(`cagraft_crds_at_risk{force="true",name="main",.*} 1`))
	report, _ := checked(s, "")
	s.Expect(report.Findings).To(ConsistOf(isFinding(check.Warning, check.OldStoredVersion, true, "revert it")))
	s.Expect(s.Check("--fix", "--migrate-storage", "--migrate-storage-after=0s")).To(And(HaveField("Code", 2), HaveField("Stderr", ContainSubstring("final"))))
	s.Expect(s.Cluster.VersionsInEtcd(s.Ctx, s.Ref(target.CRD).Name)).To(Equal(map[string]int{"v1": 1}))

	s.Deploy(s.Release(true, "v1", "v2"))
	s.Await("main", v1alpha1.StorageMigratedCondition, v1alpha1.MigratedReason)
	s.Eventually(s.Colour).WithArguments("one").Should(Equal("green"))
}

func TestALossCanBeAccepted(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Release(false, "v2", "v1"))
	s.StoreWidgets("one")
	s.Deploy(kit.WithMetadata(s.Release(false, "v1", "v2"), `annotations: {cagraft.dev/allow-lossy-migration: "true"}`))
	s.Expect(s.Check("--fix", "--migrate-storage="+s.Group(), "--migrate-storage-after=1s").Code).To(BeZero())
	s.Expect(s.StoredVersions()).To(ConsistOf("v2"))
}

func TestAnAnnotatedCRDIsProtected(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	storeOld(s, "one")
	s.Deploy(s.SharedSecret("ca", s.CA.PEM()), kit.WithMetadata(s.Release(true, "v1", "v2"), s.InjectorAnnotation()))
	controller := useConversionCheck(s, "--cert-manager-annotations")
	s.Expect(s.TryDeploy(s.Release(false, "v1", "v2"))).To(MatchError(ContainSubstring(target.LossyDrop)))

	s.Annotate(target.CRD, "argocd.argoproj.io/sync-options", "Force=true")
	s.Eventually(controller.Metrics).Should(MatchRegexp(`cagraft_crds_at_risk{force="true",name="cert-manager.io/.*} 1`))
	s.Eventually(eventsOnCRD(s)).Should(ContainSubstring("DATA LOSS"))
}

func eventsOnCRD(s *kit.Scenario) func() string {
	return func() string {
		return s.Kubectl("", "-n", "default", "get", "events", "--field-selector=involvedObject.name="+s.Ref(target.CRD).Name)
	}
}

func TestADropThatLosesNothingPasses(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	storeOld(s)
	// The versions of cert-manager's CertificateRequest from v1beta1 on, and of its Issuer, differ only in descriptions and added fields.
	releases, err := s.CertManagerReleases(s.Ctx, "certificaterequests", "issuers")
	s.Expect(err).NotTo(HaveOccurred())
	early := s.Parse(releases.V161)
	for _, crd := range early {
		versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
		for _, item := range versions {
			version, _ := item.(map[string]any)
			version["storage"] = version["name"] == "v1beta1"
		}
		s.Expect(unstructured.SetNestedSlice(crd.Object, versions, "spec", "versions")).To(Succeed())
		s.Expect(s.Cluster.Apply(s.Ctx, client.ApplyConfigurationFromUnstructured(crd), client.FieldOwner(kit.Deployer))).To(Succeed())
	}
	s.Deploy(releases.V161, s.Source(s.CA.PEM()), s.Injection())
	useConversionCheck(s)
	awaitOldVersion(s, "and 2 more CRDs")

	s.Deploy(releases.Unconverted)
	report, _ := checked(s, "", "--name=*.cert-manager.io")
	s.Expect(report.Findings).To(And(HaveLen(2), HaveEach(isFinding(check.Warning, check.OldStoredVersion, false, "v1beta1"))), "v1beta1 is no longer served")
}

func TestAClaimThatProtectsObjectsStays(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	storeOld(s, "one")
	s.AwaitConversionCheck(s.Ref(target.CRD).Name, false)
	report, code := checked(s, "", "--fix")
	s.Expect(report.Findings).To(ContainElement(isFinding(check.Blocks, check.BlockingClaim, false, "cagraft leaves that claim")))
	s.Expect(code).To(Equal(1))

	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, "cagraft leaves that claim")
	s.AwaitReady()
	s.Expect(s.TryDeploy(s.Release(false, "v1", "v2"))).To(MatchError(apierrors.IsInvalid, "Invalid"))

	s.Expect(s.Check("--fix", "--migrate-storage", "--migrate-storage-after=1s").Code).To(BeZero())
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
	s.Deploy(s.Release(false, "v1", "v2"))
	s.Eventually(s.Colour).WithArguments("one").Should(Equal("green"))
}

func TestAClaimStaysWhereACommitMayAlsoMoveTheStorageVersion(t *testing.T) {
	s := suite.New(t)
	s.Deploy(s.Release(true, "v2", "v1"))
	s.Overwrite(target.CRD, "cainjector", s.CA.PEM())
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	s.AwaitConversionCheck(s.Ref(target.CRD).Name, false)
	controller := s.Run()
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, "cagraft leaves that claim")
	controller.Shutdown()

	suite.Need(t, "conversion-check", 30)
	s.UseConversionCheck()
	s.Eventually(func() int { return s.Check("--fix").Code }).Should(BeZero())
	s.Expect(s.TryDeploy(s.Release(false, "v1", "v2"))).To(MatchError(ContainSubstring(target.LossyDrop)))
}

func TestCheckWeighsAnOldVersion(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Release(false, "v3", "v2"))
	s.Deploy(s.Release(false, "v2", "v3"))
	report, _ := checked(s, "")
	s.Expect(report).To(And(HaveField("Findings", BeEmpty()), HaveField("Notes", ContainElement(HavePrefix("OldStoredVersion: 1 CRD")))))

	s.Deploy(strings.Replace(s.Release(false, "v2", "v3"), "name: v2,", "name: v2, deprecated: true,", 1))
	report, code := checked(s, "")
	s.Expect(report.Findings).To(ConsistOf(isFinding(check.Warning, check.OldStoredVersion, false, "--migrate-storage="+s.Group())))
	s.Expect(code).To(BeZero())
}

func TestCheckFindsALossyDropWithoutThePolicy(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.WithBundle(s.CA.PEM()).Release(true, "v2", "v1"))
	report, _ := checked(s, s.Release(false, "v1", "v2"), "-f", "-", "--live")
	s.Expect(report.Findings).To(ConsistOf(isFinding(check.Blocks, check.OldStoredVersion, true, "first deploy a release that stores the new version")))

	s.Deploy(s.WithBundle(s.CA.PEM()).Release(true, "v1", "v2"))
	report, _ = checked(s, s.Release(false, "v1", "v2"), "-f", "-", "--live")
	s.Expect(report.Findings).To(ConsistOf(isFinding(check.Blocks, check.OldStoredVersion, true, "loses spec.colour")))

	s.Delete(s.Service())
	report, _ = checked(s, "")
	s.Expect(report.Findings).To(ContainElement(And(HaveField("Problem", check.NoServer), HaveField("Message", HaveSuffix("Do not remove the conversion, which stored objects still need")))))
}

func TestNoCARetiresDuringKubernetesOwnMigration(t *testing.T) {
	t.Parallel()
	s, next := suite.New(t), testcert.NewCA("next")
	migrating := func(status string) {
		s.Kubectl("", "patch", "crd", s.Ref(target.CRD).Name, "--subresource=status", "--type=json", "-p",
			`[{"op": "add", "path": "/status/conditions", "value": [{"type": "StorageMigrating", "status": "`+status+`"}]}]`)
	}
	s.Deploy(s.Target(target.CRD), s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("rotation: {overlap: 1h}"))
	clock := s.UseClock()
	s.Run()
	s.AwaitReady()
	migrating("True")
	s.Deploy(s.Source(next.PEM()))
	s.AwaitBundle(kit.PEM(s.CA, next), target.CRD, target.Validating)
	generation := s.Live(target.CRD).GetGeneration()

	clock.Advance(time.Hour + time.Minute)
	s.AwaitBundle(next.PEM(), target.Validating)
	s.AwaitReady("1 certificate")
	s.Expect(s.Live(target.CRD).GetGeneration()).To(Equal(generation))
	migrating("False")
	s.AwaitBundle(next.PEM(), target.CRD)

	t.Log("a compromised CA goes all the same")
	migrating("True")
	s.Deploy(s.Source(s.CA.PEM()))
	s.AwaitBundle(kit.PEM(s.CA, next), target.CRD)
	s.Deploy(s.Injection())
	s.AwaitBundle(s.CA.PEM(), target.CRD)
}
