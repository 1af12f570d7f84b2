//go:build e2e

package e2e

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestWhatWouldCostACRDIsFoundAndFreed(t *testing.T) {
	t.Parallel()
	byOperator := func(s *kit.Scenario) {
		s.Kubectl("", "patch", "crd", s.Ref(target.CRD).Name, "--type=merge", "--field-manager=operator", "-p", fmt.Sprintf(
			`{"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": %q, "service": {"path": "/v2"}}}}}}`, base64.StdEncoding.EncodeToString([]byte(s.CA.PEM()))))
	}
	fromAChart := func(s *kit.Scenario) {
		newRelease(s, actions(false, noWait)).publishWithCRDs(s.Target(target.CRD)).awaitReady()
	}
	byCainjector := func(s *kit.Scenario) { s.DeployAs("cainjector", s.Injected(target.CRD, s.CA.PEM())) }
	staleLabels := func(s *kit.Scenario) {
		s.Kubectl("", "label", "--field-manager=helm-controller", "crd", s.Ref(target.CRD).Name, "helm.toolkit.fluxcd.io/name=old", "helm.toolkit.fluxcd.io/namespace=old")
		byCainjector(s)
	}
	nothing := func(*kit.Scenario) {}

	for name, test := range map[string]struct {
		before, after       func(*kit.Scenario)
		manager, conversion string
	}{
		"an operator's Update":               {nothing, byOperator, "operator", ""},
		"created by a chart, then None":      {fromAChart, nothing, "helm-controller", "conversion: {strategy: None}"},
		"created by a chart, then dropped":   {fromAChart, nothing, "helm-controller", ""},
		"stale Helm labels, and an injector": {nothing, staleLabels, "cainjector", ""},
	} {
		for _, by := range []string{"--fix", "takeOverFrom"} {
			t.Run(name+", by "+by, func(t *testing.T) {
				s := suite.New(t)
				s.ServeWebhook()
				test.before(s)
				git := newRepo(s, "operator", "force: true").push(s.Target(target.CRD)).awaitReady()
				test.after(s)
				s.StoreWidgets("one")
				uid, deployer := s.Live(target.CRD).GetUID(), "Kustomization "+s.Namespace+"/operator"

				if by == "--fix" {
					var report check.Report
					result := s.Check("-o", "json")
					s.Expect(result.Code, json.Unmarshal([]byte(result.Stdout), &report)).To(Equal(1))
					s.Expect(report.Findings).To(ContainElement(And(HaveField("DataLoss", true), HaveField("Manager", test.manager), HaveField("DeployedBy", deployer))))
					s.Expect(s.Check("--fix").Code).To(BeZero())
				} else {
					s.Deploy(s.Source(s.CA.PEM()), s.Injection("fieldOwnership: {takeOverFrom: []}"))
					controller := s.Run()
					s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, "DATA LOSS", test.manager, deployer)
					s.Eventually(s.Events).Should(ContainElement(HavePrefix("Warning ClaimHeld: DATA LOSS")))
					s.Expect(controller.Metrics()).To(MatchRegexp(`cagraft_crds_at_risk{force="true",.*} 1`))
					s.Deploy(s.Injection("fieldOwnership: {takeOverFrom: [" + test.manager + "]}"))
					s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
					s.Expect(controller.Metrics()).To(MatchRegexp(`cagraft_crds_at_risk{force="true",.*} 0`))
				}

				git.push(s.CRD(test.conversion)).awaitReady()
				s.Expect(s.Live(target.CRD).GetUID()).To(Equal(uid))
				s.Expect(s.Slots(target.CRD)).To(BeEmpty())
				s.Eventually(s.Widgets).WithArguments("v1").Should(ConsistOf("one"))
			})
		}
	}
}

const uninstalls = "remediation: {strategy: uninstall, retries: 1}"

func report(s *kit.Scenario, args ...string) check.Report {
	s.T.Helper()
	var r check.Report
	s.Expect(json.Unmarshal([]byte(s.Check(append(args, "-o", "json")...).Stdout), &r)).To(Succeed())
	return r
}

// helm-controller is the judge: check reports data loss exactly where the objects are then lost.
func TestDataLossIsReportedWhereAHelmReleaseDeletes(t *testing.T) {
	t.Parallel()
	const keep = "annotations: {helm.sh/resource-policy: keep}"
	for name, test := range map[string]struct {
		upgrade, metadata   string
		blocked             *target.Kind
		inCRDs, keptByHand  bool
		withoutApply, loses bool
	}{
		"uninstall":                     {upgrade: uninstalls, loses: true},
		"uninstall, over a webhook":     {upgrade: uninstalls, blocked: target.Validating, loses: true},
		"uninstall of the last failure": {upgrade: "remediation: {strategy: uninstall, remediateLastFailure: true}", loses: true},
		"uninstall, kept by hand":       {upgrade: uninstalls, keptByHand: true, loses: true},
		"uninstall, kept by the chart":  {upgrade: uninstalls, metadata: keep, blocked: target.Validating},
		"uninstall, with crds/":         {upgrade: uninstalls, inCRDs: true, blocked: target.Validating},
		"uninstall without retries":     {upgrade: "remediation: {strategy: uninstall}"},
		"uninstall without apply":       {upgrade: uninstalls, withoutApply: true},
		"rollback, and cleanup":         {upgrade: "remediation: {retries: 1}, cleanupOnFail: true, force: true"},
	} {
		t.Run(name, func(t *testing.T) {
			s, blocked := suite.New(t), cmp.Or(test.blocked, target.CRD)
			s.ServeWebhook()
			release := newRelease(s, actions(!test.withoutApply, noWait, test.upgrade))
			publish := func(crd, webhooks string) {
				crd = kit.WithMetadata(crd, test.metadata)
				if test.inCRDs {
					release.publishWithCRDs(crd, webhooks)
				} else {
					release.publish(crd, webhooks)
				}
			}
			publish(s.Target(target.CRD), s.Target(target.Validating))
			release.awaitReady()
			s.DeployAs("cainjector", s.Injected(blocked, s.CA.PEM()))
			if test.keptByHand {
				s.Annotate(target.CRD, "helm.sh/resource-policy", "keep")
			}
			s.StoreWidgets("one")
			uid := s.Live(target.CRD).GetUID()
			s.Expect(report(s).Findings).To(ContainElement(And(HaveField("Problem", check.BlockingClaim), HaveField("DataLoss", test.loses))))

			if blocked == target.CRD {
				publish(s.CRD(""), s.Target(target.Validating))
			} else {
				publish(s.Target(target.CRD), s.Webhooks(target.Validating, "a"))
			}
			s.Eventually(func() bool {
				done := strings.HasPrefix(release.ready(), "True") || strings.HasPrefix(release.condition(meta.StalledCondition), "True")
				return done && release.status("lastAttemptedRevision") == release.revision
			}).WithTimeout(time.Minute).Should(BeTrue())
			crd := target.CRD.New()
			s.Expect(client.IgnoreNotFound(s.Cluster.Get(s.Ctx, client.ObjectKey{Name: s.Ref(target.CRD).Name}, crd))).To(Succeed())
			s.Expect(crd.GetUID() != uid).To(Equal(test.loses))
		})
	}
}

func TestTheWarningOfDataLossIsDependable(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	git := newRepo(s, "operator").push(s.Target(target.CRD)).awaitReady()
	s.DeployAs("stranger", s.Injected(target.CRD, s.CA.PEM()))
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	clock := s.UseClock()
	controller := s.Run()
	expectRisk := func(force string, texts ...string) {
		t.Helper()
		s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason, texts...)
		s.Expect(controller.Metrics()).To(MatchRegexp(`cagraft_crds_at_risk{force="%s",name="main",namespace="%s"} 1`, force, s.Namespace))
	}
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ClaimHeldReason)
	controller.AwaitQuiet()

	t.Log("a new force: true is seen")
	git.configure("force: true")
	clock.Advance(30 * time.Second)
	expectRisk("true", "DATA LOSS")

	t.Log("a failed read changes nothing")
	refuse, refused := kit.Times(100, func(r kit.Request) bool { return strings.Contains(r.Path, "kustomizations") },
		kit.Refusal(http.StatusInternalServerError, metav1.StatusReasonInternalError))
	controller.Intercept(refuse)
	s.RequestReconcile()
	s.Expect(refused()).NotTo(BeZero())
	expectRisk("true", "DATA LOSS")

	t.Log("nor does suspending")
	s.Deploy(s.Injection("suspend: true"))
	expectRisk("true", "DATA LOSS", "resume the CAInjection")

	t.Log("with no earlier read, the cause is given")
	controller.Shutdown()
	controller = s.RunWith(refuse)
	expectRisk("unknown", "refused by the test's proxy")
}
