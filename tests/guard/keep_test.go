package guard

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestNoDeployChangesAGuardedBundle(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{
		"server-side apply": "apply --server-side", "client-side apply": "apply", "replace": "replace",
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			webhook := s.ServeWebhook()
			deploy := func(manifests string) { s.Kubectl(manifests, append(strings.Fields(command), "-f", "-")...) }
			if first := s.For(s.WithBundle("\n")).Targets(); command == "replace" {
				s.Create(first)
			} else {
				deploy(first)
			}
			controller := guarded(s, s.Service())
			traffic, generations := s.StartTrafficToAllKinds(webhook), s.Generations()
			controller.AwaitQuiet()

			deployAll := func() {
				for _, placeholder := range kit.Placeholders() {
					deploy(s.For(s.WithBundle(placeholder)).Targets())
					traffic.Await(2)
				}
				deploy(s.Targets())
			}
			deployAll()
			s.Expect(controller.Requests(kit.Request.IsInjection)).To(BeEmpty())
			// kubectl replace is another manager than the one that created the targets, and loses its claims.
			if command != "replace" {
				s.Expect(controller.Writes()).To(BeEmpty())
				s.Expect(conditions.Has(s.Get("main"), v1alpha1.ContestedCondition)).To(BeFalse())
			}
			controller.Kill()
			deployAll()

			s.Expect(traffic.Failures()).To(BeEmpty())
			s.Expect(s.Generations()).To(Equal(generations))
			s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
		})
	}
}

func TestAnOperatorThatKeepsReplacingItsConfiguration(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	webhook := s.ServeWebhook()
	guarded(s, s.Target(target.Validating), "rotation: {overlap: 1h}")
	traffic := s.StartTraffic(webhook)
	var replaced atomic.Int64
	s.Every(100*time.Millisecond, func() {
		u := s.Parse(s.Target(target.Validating))[0]
		u.SetResourceVersion(s.Live(target.Validating).GetResourceVersion())
		if err := s.Cluster.Update(s.Ctx, u, client.FieldOwner("operator")); !apierrors.IsConflict(err) {
			s.Expect(err).NotTo(HaveOccurred())
			replaced.Add(1)
		}
	})

	s.Eventually(replaced.Load).Should(BeNumerically(">=", 10))
	next := testcert.NewCA("next")
	s.Deploy(s.Source(next.PEM()))
	s.AwaitBundle(kit.PEM(s.CA, next), target.Validating)
	traffic.Await(5) // the API server loads a configuration a moment after it is stored
	webhook.Serve(next.Issue(s.DNSName()).TLS())
	s.Eventually(replaced.Load).Should(BeNumerically(">=", 20))

	s.Expect(traffic.Failures()).To(BeEmpty())
	s.Expect(conditions.Has(s.AwaitReady(), v1alpha1.ContestedCondition)).To(BeFalse())
}

func TestANewWebhookStartsWithItsSiblingsBundle(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	webhook := s.ServeWebhook()
	controller := guarded(s, s.Webhooks(target.Validating, "a"))
	traffic := s.StartTraffic(webhook)
	controller.Kill()

	for _, hooks := range [][]string{{"new", "a"}, {"new", "a"}, {"renamed"}, {"renamed"}} {
		s.Deploy(s.WithBundle("\n").Webhooks(target.Validating, hooks...))
		s.Expect(s.Values(target.Validating)).To(And(HaveLen(len(hooks)), HaveEach(s.CA.PEM())))
		traffic.Await(2)
	}

	s.Expect(traffic.Failures()).To(BeEmpty())
	s.Expect(marks(s, target.Validating)).To(And(HavePrefix(kit.Hook("renamed")+" "+s.Namespace+"/main installation=cagraft-system "), Not(ContainSubstring("\n"))))
	s.Consistently(s.Run("--guard").TargetWrites).Should(BeEmpty(), "the controller would have set the same mark")
}

func TestANewWebhookGetsOnlyWhatItsCAInjectionWouldGive(t *testing.T) {
	t.Parallel()
	s, other := newScenario(t), testcert.NewCA("other").PEM()
	named := func(hooks ...string) string {
		for i := range hooks {
			hooks[i] = kit.Hook(hooks[i])
		}
		return "targets: [{service: widget-webhook, webhooks: [" + strings.Join(hooks, ", ") + `, "forged\nmark"]}]`
	}
	s.Deploy(s.Secret("other", other), s.CAInjection("other", "sources: [{secret: {name: other}}]\n"+named("b", "theirs")))
	controller := guarded(s, s.Webhooks(target.Mutating, "a", "b", "unselected"), named("a", "ours", "elsewhere"))
	s.Eventually(marksOf(s, target.Mutating)).Should(ContainSubstring("/other"))
	s.Expect(marks(s, target.Mutating)).NotTo(ContainSubstring("forged"))
	controller.Kill()

	s.Deploy(s.Webhooks(target.Mutating, "a", "b", "unselected", "ours", "theirs", "nobodys") +
		s.Webhook("elsewhere", "service: {namespace: "+s.Namespace+", name: second}"))

	s.Expect(s.Values(target.Mutating)).To(Equal([]string{s.CA.PEM(), other, "", s.CA.PEM(), other, "", ""}))
}

func TestTheGuardStandsAsideWhenTheAddressChanges(t *testing.T) {
	t.Parallel()
	s, theirs := newScenario(t), testcert.NewCA("theirs").PEM()
	guarded(s, s.Targets()).Kill()

	t.Log("another port is the same server")
	moved := s.WithBundle(theirs)
	moved.Port = 2
	s.Deploy(s.For(moved).Targets())
	s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)

	t.Log("another Service or a URL is not")
	s.Deploy(s.CRD(s.Conversion(moved.ViaURL("/convert"))),
		strings.ReplaceAll(moved.Target(target.APIService), "name: widget-webhook", "name: second"),
		moved.Webhooks(target.Validating, "a")+s.Webhook("b", moved.ViaURL("/admit")))
	s.AwaitBundle(theirs, target.CRD, target.APIService)
	s.Expect(s.Values(target.Validating)).To(Equal([]string{s.CA.PEM(), theirs}))
	s.Expect(slices.Concat(guardedSlots(s, target.CRD)(), guardedSlots(s, target.APIService)(), guardedSlots(s, target.Validating)())).To(ConsistOf(kit.Hook("a")))

	t.Log("nor is the CA that it has brought there kept")
	moved.CABundle = new(s.CA.PEM())
	s.Deploy(s.CRD(s.Conversion(moved.ViaURL("/convert"))))
	s.AwaitBundle(s.CA.PEM(), target.CRD)
}

func TestASlotThatCallsAURLIsKept(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	manifests := func(app kit.App, path string) string {
		return kit.Docs(app.CRD(app.Conversion(app.ViaURL(path))), app.Header(target.Mutating)+"webhooks:\n"+app.Webhook("a", app.ViaURL(path)))
	}
	s.Deploy(manifests(s.App, "/one"), s.Source(s.CA.PEM()), s.Injection("targets: [{labelSelector: {matchLabels: {app: "+s.Name+"}}}]"))
	controller := s.Run("--guard", "--trusted-namespaces="+s.Namespace)
	s.AwaitGuarded()
	controller.Kill()

	s.Deploy(manifests(s.WithBundle("\n"), "/two"))
	s.AwaitBundle(s.CA.PEM(), target.CRD, target.Mutating)

	moved := s.WithBundle(testcert.NewCA("theirs").PEM())
	moved.Port = 2
	s.Deploy(manifests(moved, "/two"))
	s.Expect(slices.Concat(s.Values(target.CRD), s.Values(target.Mutating))).To(HaveEach(And(HavePrefix(s.CA.PEM()), HaveSuffix(*moved.CABundle))), "a new server may use either")
}

func TestAnUndoneWriteLeavesNoClaimToConflictWith(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	guarded(s, s.Targets())
	for _, kind := range target.BuiltIn {
		s.Overwrite(kind, "someone", testcert.NewCA("theirs").PEM())
		s.Eventually(s.Managers).WithArguments(kind).ShouldNot(ContainElement("someone"))
	}
	s.Kubectl(s.For(s.WithBundle("\n")).Targets(), "apply", "--server-side", "--field-manager="+kit.Deployer, "-f", "-")
	s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
}

func TestTheWaysOutWithTheControllerDead(t *testing.T) {
	t.Parallel()
	s, theirs := newScenario(t), testcert.NewCA("theirs").PEM()
	guarded(s, s.Targets()).Kill()
	for _, kind := range target.BuiltIn {
		s.Overwrite(kind, "someone", theirs)
		s.AwaitBundle(s.CA.PEM(), kind)

		s.Overwrite(kind, "cagraft", theirs)
		s.AwaitBundle(theirs, kind)

		s.Kubectl("", "annotate", strings.ToLower(kind.Name), s.Ref(kind).Name, v1alpha1.InjectedByAnnotation+"-")
		s.Overwrite(kind, "someone", s.CA.PEM())
		s.AwaitBundle(s.CA.PEM(), kind)
	}
}

// A policy has a limit on its cost, and fails open past it.
func TestTheLargestTargetsAreKept(t *testing.T) {
	t.Parallel()
	for hooks, certificates := range map[int]int{5: 400, 200: 1} {
		t.Run(fmt.Sprint(hooks, " webhooks"), func(t *testing.T) {
			s := newScenario(t)
			names := numbered(hooks)
			cas := make([]testcert.Cert, certificates)
			for i := range cas {
				cas[i] = testcert.NewCA("one of many")
			}
			want := kit.PEM(cas...)
			s.Deploy(s.Webhooks(target.Validating, names...), s.Source(want), s.Injection())
			controller := s.Run("--guard", "--trusted-namespaces="+s.Namespace)
			s.AwaitGuarded()
			controller.Kill()
			s.Deploy(s.WithBundle("\n").Webhooks(target.Validating, names...))

			s.Expect(s.Values(target.Validating)).To(And(HaveLen(hooks), HaveEach(want)))
		})
	}
}
