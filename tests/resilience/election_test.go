package resilience

import (
	"cmp"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

const leaseName = "cagraft-leader-election"

func holder(s *kit.Scenario, namespace string) string {
	var lease coordinationv1.Lease
	s.Expect(client.IgnoreNotFound(s.Cluster.Get(s.Ctx, client.ObjectKey{Namespace: namespace, Name: leaseName}, &lease))).To(Succeed())
	return *cmp.Or(lease.Spec.HolderIdentity, new(""))
}

func TestTheLeaseIsHeldByDefault(t *testing.T) {
	t.Parallel()
	expectLeader := func(s *kit.Scenario, c *kit.Controller, namespace string) {
		s.Eventually(c.Log).Should(MatchRegexp("(?i)acquired lease.*" + namespace + "/" + leaseName))
		s.Expect(holder(s, namespace)).NotTo(BeEmpty())
		c.AwaitReady()
		s.Expect(c.Probe("/healthz")).To(Equal("ok"))
		c.Shutdown()
		s.Expect(holder(s, namespace)).To(BeEmpty())
		s.Expect(c.Log()).NotTo(ContainSubstring("forbidden"))
		s.Expect(c.Writes()).NotTo(ContainElement(HaveField("Path", Not(ContainSubstring("injectiontables")))), "no other lock")
	}
	t.Run("with no flag", func(t *testing.T) {
		s := suite.New(t)
		expectLeader(s, s.Launch(s.Account(kit.Namespace), nil), kit.Namespace)
	})
	t.Run("with the shipped arguments", func(t *testing.T) {
		s := suite.New(t)
		expectLeader(s, s.Install().Launch(nil), s.Namespace)
	})
}

func TestAStandbyTakesOver(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	installation := s.Install()
	deployAll(s)
	// A Lease that outlasts the test shows that SIGTERM hands it over.
	first := installation.Run("--leader-election-lease-duration=10m")
	s.AwaitReady()
	second := installation.Run(briefLease...)
	s.AwaitBundle(replaceCA(s), target.BuiltIn...)
	s.Expect(second.Writes()).To(BeEmpty())

	first.Shutdown()
	s.AwaitBundle(replaceCA(s), target.BuiltIn...)

	third := installation.Run(briefLease...)
	leader := holder(s, s.Namespace)
	second.Kill()
	want := replaceCA(s)
	s.Consistently(third.Writes).Should(BeEmpty(), "the Lease has not run out")
	s.AwaitBundle(want, target.BuiltIn...)
	s.Expect(holder(s, s.Namespace)).NotTo(Equal(leader))
}

func TestALeaderThatLosesItsLeaseExits(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	deployAll(s)
	leader := s.Install().Run(briefLease...)
	s.AwaitReady()

	s.Kubectl("", "patch", "lease", leaseName, "--type=merge", "-p", `{"spec": {"holderIdentity": "usurper", "leaseDurationSeconds": 600}}`)

	s.Eventually(leader.Done()).Should(BeClosed())
	s.Expect(leader.ExitCode()).To(Equal(2))
	s.Expect(leader.Log()).To(ContainSubstring("leader election lost"))
	s.Expect(holder(s, s.Namespace)).To(Equal("usurper"))
}

func TestAProcessThatMayNotTakeTheLeaseIsNotReady(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	deployAll(s)
	controller := s.Install("no-leader-election").Launch(nil, append([]string{"--enable-leader-election=true"}, briefLease...)...)
	expectRefused := func(verb string) {
		message := And(ContainSubstring("grant "+verb+" on leases.coordination.k8s.io"), ContainSubstring("--enable-leader-election=false"))
		s.Eventually(controller.Probe).WithArguments("/readyz/leader-election").Should(message)
		s.Consistently(controller.Probe).WithArguments("/readyz").Should(ContainSubstring("[-]leader-election failed"))
	}
	grant := func(verb string) {
		s.Kubectl("", "create", "role", verb, "--verb="+verb, "--resource=leases.coordination.k8s.io")
		s.Kubectl("", "create", "rolebinding", verb, "--role="+verb, "--serviceaccount="+s.Namespace+":cagraft")
	}

	expectRefused("get")
	s.Expect(controller.Log()).To(ContainSubstring("--enable-leader-election=false"))
	grant("get")
	expectRefused("create")
	s.Create("apiVersion: coordination.k8s.io/v1\nkind: Lease\nmetadata: {name: " + leaseName + ", namespace: " + s.Namespace + "}")
	expectRefused("update")
	s.Expect(controller.Writes()).To(BeEmpty())

	grant("update")
	controller.AwaitReady()
	s.AwaitReady()
}

func TestAProcessWhoseCachesNeverFillExits(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	valve := kit.NewValve().Shut()
	defer valve.Open()
	var seen atomic.Int64
	// The first two requests are the start-up check.
	controller := s.Install().Launch(valve.OnRequests(func(r kit.Request) bool {
		return strings.HasSuffix(r.Path, "/configmaps") && seen.Add(1) > 2
	}), "--cache-sync-timeout=3s")

	s.Eventually(controller.Probe).WithArguments("/readyz/caches").Should(ContainSubstring("still filling"))
	s.Eventually(controller.Done()).Should(BeClosed())
	s.Expect(controller.ExitCode()).To(Equal(2))
	s.Expect(controller.Log()).To(ContainSubstring("the caches did not fill"))
	s.Expect(holder(s, s.Namespace)).To(BeEmpty())
}

func TestALeaderWhoseWatchesStayBrokenFreesTheLease(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	controller := s.Install().Run("--cache-sync-timeout=3s")
	s.Expect(holder(s, s.Namespace)).NotTo(BeEmpty())

	s.Kubectl("", "delete", "clusterrolebinding", s.Name+"-targets")
	controller.Cut()

	s.Eventually(controller.Done()).Should(BeClosed())
	s.Expect(controller.Log()).To(MatchRegexp("a watch has been failing.*forbidden"))
	s.Expect(holder(s, s.Namespace)).To(BeEmpty())
}
