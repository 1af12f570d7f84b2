package resilience

import (
	"net/http"
	"path"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestTheCachesFillByStreamOrInPages(t *testing.T) {
	t.Parallel()
	fill := func(s *kit.Scenario, hook kit.Interceptor) (pages []kit.Request) {
		for i := range 21 { // two pages and one more
			s.Create(s.Part(i).Webhooks(target.Mutating, "a"))
		}
		s.Deploy(s.Source(s.CA.PEM()), s.Injection())
		controller := s.RunWith(hook)
		s.AwaitReady("into 21 targets")
		return controller.Requests(func(r kit.Request) bool {
			return r.Query.Has("continue") && path.Base(r.Path) == target.Mutating.Resource.Resource
		})
	}
	t.Run("as the API server can", func(t *testing.T) {
		s, want := suite.New(t), BeEmpty()
		if suite.Version.Minor() < 36 { // whether those stream depends on their etcd
			want = Or(want, HaveLen(2))
		}
		s.Expect(fill(s, nil)).To(want)
	})
	t.Run("when it refuses to stream", func(t *testing.T) {
		s := suite.New(t)
		refuse, _ := kit.Times(1000, func(r kit.Request) bool { return r.Query.Has("sendInitialEvents") },
			kit.Refusal(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid))
		s.Expect(fill(s, refuse)).To(HaveLen(2))
	})
}
