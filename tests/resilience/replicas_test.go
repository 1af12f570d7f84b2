package resilience

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// watchConditions collects each state of each condition of main from now on.
func watchConditions(s *kit.Scenario) func() []string {
	watch, err := s.Cluster.Watch(s.Ctx, &v1alpha1.CAInjectionList{},
		&client.ListOptions{Namespace: s.Namespace, Raw: &metav1.ListOptions{ResourceVersion: s.Get("main").ResourceVersion}})
	s.Expect(err).NotTo(HaveOccurred())
	result := make(chan []string)
	go func() {
		seen := sets.New[string]()
		for event := range watch.ResultChan() {
			if obj, ok := event.Object.(*v1alpha1.CAInjection); ok {
				for _, c := range obj.Status.Conditions {
					seen.Insert(c.Type + "=" + string(c.Status))
				}
			}
		}
		result <- sets.List(seen)
	}()
	return func() []string {
		watch.Stop()
		return <-result
	}
}

func TestThreeReplicasWithoutALeader(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	deployAll(s)
	installation := s.Install("no-leader-election")
	s.Expect(s.Kubectl("", "get", "role,rolebinding")).NotTo(ContainSubstring("leader-election"))
	replicas := []*kit.Controller{installation.Run(), installation.Run(), installation.Run()}
	s.AwaitReady()
	states := watchConditions(s)

	// Few CAs, so that a bundle often returns. Most changes are not awaited.
	random := rand.New(rand.NewPCG(7, 8))
	cas := []string{s.CA.PEM(), testcert.NewCA("b").PEM(), testcert.NewCA("c").PEM()}
	for range 60 {
		pem := cas[random.IntN(len(cas))]
		s.Deploy(s.Source(pem))
		if random.IntN(3) == 0 {
			s.AwaitBundle(pem, target.BuiltIn[random.IntN(len(target.BuiltIn))])
		}
	}
	last := replaceCA(s)

	s.AwaitBundle(last, target.BuiltIn...)
	for _, replica := range replicas {
		s.Expect(replica.Requests(kit.Request.IsLease)).To(BeEmpty())
		s.Expect(replica.TargetWrites()).NotTo(BeEmpty())
	}
	s.Eventually(func() (writes []kit.Request) {
		for _, replica := range replicas {
			writes = append(writes, replica.Writes()...)
			replica.Reset()
		}
		return writes
	}).WithPolling(time.Second).MustPassRepeatedly(2).Should(BeEmpty(), "they come to rest")
	s.AwaitBundle(last, target.BuiltIn...)
	s.Expect(s.AwaitReady().Status.Bundle.PEM).To(Equal(last))
	s.Expect(slices.DeleteFunc(states(), isVerified)).To(ConsistOf("Ready=True", "OwnershipReleased=True", "StorageMigrated=True"))
}

func TestAReplicaWithAStaleCacheLeavesTheNewerBundle(t *testing.T) {
	t.Parallel()
	for resource, change := range map[string]func(*kit.Scenario) string{
		"secrets": replaceCA,
		"cainjections": func(s *kit.Scenario) string {
			pem := testcert.NewCA("inline").PEM()
			s.Deploy(s.Injection(fmt.Sprintf("sources: [{inline: %q}]", pem)))
			return pem
		},
	} {
		t.Run(resource, func(t *testing.T) {
			s := suite.New(t)
			deployAll(s)
			valve := kit.NewValve()
			defer valve.Open()
			stale := s.RunWith(valve.OnReplies(func(r kit.Request) bool { return r.IsWatch() && strings.HasSuffix(r.Path, resource) }))
			s.AwaitReady()
			stale.AwaitQuiet()
			fresh := s.Run()

			valve.Shut()
			want := change(s)
			s.AwaitBundle(want, target.BuiltIn...)
			s.Eventually(func() string { return s.Get("main").Status.Bundle.PEM }).Should(Equal(want))
			fresh.Shutdown()

			s.Consistently(func() []string { return s.Values(target.Validating) }).Should(HaveEach(want))
			s.Expect(s.AwaitReady().Status.Bundle.PEM).To(Equal(want))
			s.AwaitBundle(want, target.BuiltIn...)
		})
	}
}

// isVerified is for a test without a server, whose APIService turns Verified False after a while.
func isVerified(state string) bool { return strings.HasPrefix(state, v1alpha1.VerifiedCondition) }
