package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/explain"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func explained(s *kit.Scenario, args ...string) (report explain.Report) {
	s.T.Helper()
	result := s.Cagraft(s.Cluster.Kubeconfig, "", slices.Concat([]string{"explain", "-o", "json"}, args)...)
	s.Expect(result.Code).To(BeZero(), result.Stderr)
	s.Expect(json.Unmarshal([]byte(result.Stdout), &report)).To(Succeed())
	return report
}

func TestExplainStartsFromTheErrorOfACall(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.ServeWebhook().Serve(testcert.NewCA("stranger\n\x1b[2J").Issue(s.DNSName()).TLS())
	s.Deploy(fromFlux(s.Target(target.Validating)), s.Source(s.CA.PEM()), s.Injection())
	s.Run()
	s.AwaitVerified(v1alpha1.UnknownAuthorityReason)
	s.DeployAs("injector", s.Injected(target.Validating, s.CA.PEM()))
	s.Eventually(s.Admit).Should(MatchError(ContainSubstring(kit.Quoted("x509: certificate signed by unknown authority"))))
	_, quoted, _ := strings.Cut(s.Admit().Error(), "failed calling webhook ")

	report := explained(s, strings.Fields(quoted)[0])

	s.Expect(report.Slots).To(ConsistOf(And(
		HaveField("Calls", HavePrefix(s.DNSName())), HaveField("Trusts", ConsistOf(HaveField("Subject", "CN="+s.Name))),
		HaveField("DeployedBy", "Kustomization flux-system/widgets"), HaveField("ServedBy", s.Namespace+"/main"),
		HaveField("Claims", ConsistOf(explain.Claim{Manager: "injector", Operation: "Apply", CABundle: true, Blocks: true})),
		HaveField("Guarded", metav1.ConditionFalse), HaveField("Verified.Reason", v1alpha1.UnknownAuthorityReason), HaveField("NextStep", HavePrefix("Calls fail")))))
	all := explained(s, "validating/"+s.Name)
	s.Expect(all.Slots).To(HaveLen(3))
	for _, subject := range [][]string{{s.Name}, {"ValidatingWebhookConfiguration/" + s.Name}, {"cainj/main", "-n", s.Namespace}, {"cainjection.cagraft.dev/" + s.Namespace + "/main"}} {
		s.Expect(explained(s, subject...)).To(Equal(all), subject[0])
	}
	screen := s.Cagraft(s.Cluster.Kubeconfig, "", "explain", s.Name).Stdout
	t.Log(screen)
	s.Expect(strings.Split(screen, "\n")).To(And(HaveEach(MatchRegexp(`^[ -~]{0,80}$`)), WithTransform(func(lines []string) int { return len(lines) }, BeNumerically("<=", 24))))
	s.Expect(s.Cagraft(s.Cluster.Kubeconfig, "", "explain", s.Name, "-o", "yaml").Stdout).To(ContainSubstring("reason: UnknownAuthority"))
}

func TestExplainWithoutTheController(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	slot := func(args ...string) explain.Slot { return explained(s, append(args, "mutating/"+s.Name)...).Slots[0] }
	s.ServeWebhook()
	s.Deploy(s.Webhooks(target.Mutating, "a"))
	s.Expect(slot().NextStep).To(HavePrefix("Nothing injects a CA"))
	s.Deploy(s.CAInjection("main", "targets: [{service: widget-webhook}]"))
	s.Expect(slot().NextStep).To(ContainSubstring("it has no spec.sources"))
	s.Deploy(s.Injection())
	s.Expect(slot().NextStep).To(ContainSubstring("Secret ca does not exist"))
	s.Deploy(s.TLSSecret("ca", s.CA.PEM(), s.CA.Issue(s.DNSName()).PEM()))
	s.Expect(slot()).To(And(HaveField("Verified.Reason", v1alpha1.UnknownAuthorityReason), HaveField("NextStep", ContainSubstring("Check that the controller is running"))))

	s.Expect(explained(s, s.Name).Controller).To(HavePrefix("cagraft is not installed"))

	controller := s.Install().Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	s.Expect(slot().NextStep).To(MatchRegexp(`handshake .* since 20.*if calls time out`))
	s.Expect(s.Check("--strict").Code).To(BeZero())
	controller.Shutdown()
	s.Expect(slot().Verified.Status).To(Equal(metav1.ConditionUnknown))
	s.Expect(s.Cagraft(s.Cluster.Kubeconfig, "", "explain", s.Name).Stdout).To(HavePrefix("Warning: cagraft does not run, since nobody holds its Lease"))
	s.Expect(s.Check("--strict")).To(And(HaveField("Code", 1), HaveField("Stdout", HavePrefix("Warning: no bundle is being updated"))))

	t.Log("a status that the slot has overtaken is not believed, even without access to Secrets")
	s.Overwrite(target.Mutating, "someone", "")
	s.Kubectl("", "create", "clusterrolebinding", s.Name, "--clusterrole=cagraft-targets", "--user="+s.Name)
	s.Kubectl("", "create", "rolebinding", s.Name, "--clusterrole=cagraft-viewer", "--user="+s.Name)
	s.Eventually(func() explain.Slot { return slot("--as=" + s.Name) }).Should(And(HaveField("ServedBy", s.Namespace+"/main"),
		HaveField("Verified.Status", metav1.ConditionUnknown), HaveField("NextStep", ContainSubstring("The slot lacks the CA"))))
	s.Expect(slot("--as="+s.Name, "-n", s.Namespace)).To(Equal(slot("--as=" + s.Name)))
	s.Expect(explained(s, "--as="+s.Name, s.Name).Notes).To(ConsistOf(HavePrefix("not all CAInjections"), HavePrefix("cannot tell whether each Service"), MatchRegexp("^the sources of .* could not be read"), ContainSubstring("whether the controller runs")))
}

func TestExplainSaysWhatItCannotFind(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	for subject, message := range map[string]string{
		"pod/a": "is not a known kind", "crd/": "lacks a name", "crd/none": "correct its name", "cainj/none": "--namespace", "none.example.com": "no webhook",
	} {
		s.Expect(s.Cagraft(s.Cluster.Kubeconfig, "", "explain", subject)).To(And(HaveField("Code", 2), HaveField("Stderr", ContainSubstring(message))), subject)
	}
	s.Deploy(s.CRD(""))
	s.Expect(explained(s, "crd/"+s.Ref(target.CRD).Name).Notes).To(ConsistOf(ContainSubstring("it has no conversion webhook")))
}

func TestWithoutALeaseTheDeploymentTellsWhetherTheControllerRuns(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.ServeWebhook()
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	s.Install("no-leader-election").Run()
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	s.Expect(explained(s, s.Name).Notes).To(ConsistOf(ContainSubstring("whether the controller runs")))
	for ready, says := range []OmegaMatcher{ContainSubstring("has no ready pod"), BeEmpty()} {
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "cagraft"}}
		status := fmt.Appendf(nil, `{"status": {"observedGeneration": 1, "replicas": 1, "readyReplicas": %d}}`, ready)
		s.Expect(s.Cluster.Status().Patch(s.Ctx, deployment, client.RawPatch(types.MergePatchType, status))).To(Succeed())
		s.Expect(explained(s, s.Name)).To(And(HaveField("Controller", says), HaveField("Notes", BeEmpty())))
	}
}
