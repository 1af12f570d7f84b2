//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/cli/explain"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestTheWayBackToCainjector(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"by one commit", "by explain's command"} {
		t.Run(way, func(t *testing.T) {
			s, next := suite.New(t), testcert.NewCA("next")
			s.UsePolicies("guard")
			s.Expect(s.Cluster.InstallCertManager(s.Ctx)).To(Succeed())
			s.Deploy(kit.WithMetadata(s.Target(target.Validating), s.InjectorAnnotation()), s.SharedSecret("ca", s.CA.PEM()), s.Injection())
			controller := s.Install().Run("--guard")
			s.AwaitGuarded()
			controller.Shutdown()

			cainjector, err := s.Cluster.StartCainjector(s.Cluster.Kubeconfig)
			s.Expect(err).NotTo(HaveOccurred())
			defer cainjector.Kill()
			if way == "by one commit" {
				s.Kubectl("", "delete", "deployment,rolebinding", "--all") // what Flux prunes with cagraft
				s.Eventually(func() []string {
					s.Deploy(s.SharedSecret("ca", testcert.NewCA("any").PEM()))
					return s.Values(target.Validating)
				}).ShouldNot(HaveEach(s.CA.PEM()))
			}
			s.Deploy(s.SharedSecret("ca", next.PEM()))
			if way == "by explain's command" {
				s.Eventually(s.Managers).WithArguments(target.Validating).Should(ContainElement(ContainSubstring("cainjector")))
				s.Consistently(s.Values).WithArguments(target.Validating).Should(HaveEach(s.CA.PEM()))
				var explained explain.Report
				s.Expect(json.Unmarshal([]byte(s.Cagraft(s.Cluster.Kubeconfig, "", "explain", "-o=json", "validating/"+s.Name).Stdout), &explained)).To(Succeed())
				_, wayOut, _ := strings.Cut(explained.Slots[0].NextStep, "the mark of "+s.Namespace+"/main")
				s.Kubectl("", kit.Command(wayOut)...)
			}
			s.Eventually(s.Values).WithArguments(target.Validating).Should(HaveEach(ContainSubstring(next.PEM())))
		})
	}
}

func TestAWebhookOnPodsThatWaitsForCagraft(t *testing.T) {
	t.Parallel()
	s := onEmptyCluster(t, suite.Binary, func(cluster *kit.Cluster) { NewWithT(t).Expect(cluster.Install(t.Context())).To(Succeed()) })
	webhook := s.ServeWebhook()
	onPods := func(selector string) string {
		return kit.Docs(s.Service(), s.Guard(s.ViaService("/admit"), selector, "pods"), s.Injection("sources: [{selfSigned: {secretName: tls}}]"))
	}
	exempt := "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [" + kit.Namespace + "]}]}"
	s.Expect(s.Cagraft("", onPods(""), "check", "-f", "-", "-o=json").Stdout).To(ContainSubstring(string(check.BlocksCagraft)))
	s.Expect(s.Cagraft("", onPods(exempt), "check", "-f", "-", "--strict").Code).To(BeZero())
	s.Deploy(onPods(""))
	s.Expect(report(s).Findings).To(ContainElement(HaveField("Problem", check.BlocksCagraft)))
	s.Kubectl("", "label", "namespace", kit.Namespace, "pod-security.kubernetes.io/enforce-")
	createPod := func() error {
		_, err := s.Cluster.Kubectl(s.Ctx, "", "run", "cagraft", "-n", kit.Namespace, "--image=example.com/cagraft", "--dry-run=server", "--overrides",
			`{"spec": {"serviceAccountName": "cagraft"}}`)
		return err
	}
	s.Eventually(createPod).Should(MatchError(ContainSubstring("failed calling webhook")))

	content, err := os.ReadFile(kit.Root("docs", "guides", "way-out.md"))
	command := regexp.MustCompile(`(?m)^(RUNTIME_NAMESPACE=\S+) cagraft (run .*)`).FindStringSubmatch(string(content))
	s.Expect(command, err).To(HaveLen(3))
	laptop, err := s.Cluster.Start(suite.Binary, []string{"KUBECONFIG=" + s.Cluster.Kubeconfig, command[1]}, append(strings.Fields(command[2]), kit.LoopbackOnly)...)
	s.Expect(err).NotTo(HaveOccurred())
	defer laptop.Kill()
	s.FollowSecret(webhook)
	s.Eventually(createPod).Should(Succeed())
	s.Expect(webhook.Admissions.Load()).To(BeNumerically(">", 0))
}

func TestARotatorThatStillRuns(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	var rotations atomic.Int64
	rotate := func() {
		secret, ca := s.IssuedTLS(), testcert.NewCA("rotator")
		if len(secret.Data["ca.key"]) > 0 {
			return
		}
		leaf := ca.Issue(s.DNSName())
		secret.StringData = map[string]string{"ca.crt": ca.PEM(), "ca.key": ca.KeyPEM(), "tls.crt": leaf.PEM(), "tls.key": leaf.KeyPEM()}
		if s.Cluster.Update(s.Ctx, &secret, client.FieldOwner("operator")) == nil {
			rotations.Add(1)
		}
	}
	s.Deploy("apiVersion: v1\nkind: Secret\nmetadata: {name: tls, namespace: " + s.Namespace + ", annotations: {cagraft.dev/issued-for: main}}")
	rotate()
	turnOff := s.Every(50*time.Millisecond, rotate)
	s.Deploy(s.Target(target.Validating), s.Injection("sources: [{selfSigned: {secretName: tls}}]", "rotation: {overlap: 1h}"))
	s.Install("self-signed", "no-leader-election").Run()

	s.Await("main", v1alpha1.ContestedCondition, v1alpha1.OverwrittenReason, `"operator" has put its own certificate back`)
	s.Consistently(rotations.Load, 4*time.Second).Should(BeEquivalentTo(2))
	s.Expect(s.Values(target.Validating)).To(HaveEach(ContainSubstring(string(s.IssuedTLS().Data["ca.crt"]))))

	turnOff()
	s.RequestReconcile()
	s.AwaitNo(v1alpha1.ContestedCondition)
	s.Eventually(s.IssuedTLS).Should(HaveField("Data", Not(HaveKey("ca.key"))))
}

func TestCheckFindsWhatHelmHasConflictedWith(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	release, manifest := chart(s), s.WithBundle("\n").Webhooks(target.Validating, "a")
	s.Expect(release(manifest)).To(Succeed())
	s.Overwrite(target.Validating, "operator", s.CA.PEM())
	s.Expect(s.Check("--strict").Code).To(BeZero())
	s.Expect(release(manifest)).To(MatchError(ContainSubstring(kit.Quoted("conflict with"))))
	s.Expect(report(s).Findings).To(ConsistOf(And(HaveField("Problem", check.ConflictingClaim), HaveField("Manager", "operator"))))
	s.Expect(release(s.Webhooks(target.Validating, "a"))).To(Succeed())
	s.Expect(s.Check("--strict").Code).To(BeZero())
}

func TestCheckFindsAGuardWithoutItsCRD(t *testing.T) {
	t.Parallel()
	s := onEmptyCluster(t, suite.Binary, func(cluster *kit.Cluster) { NewWithT(t).Expect(cluster.Install(t.Context())).To(Succeed()) })
	s.Deploy(s.WithBundle(s.CA.PEM()).Target(target.Validating))
	s.Expect(s.Cluster.InstallGuard(s.Ctx)).To(Succeed())
	s.Expect(report(s).Findings).To(BeEmpty())
	s.Kubectl("", "delete", "crd", "injectiontables.cagraft.dev")
	s.Expect(report(s).Findings).To(ConsistOf(HaveField("Problem", check.PolicyWithoutCRD)))
}
