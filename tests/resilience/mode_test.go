package resilience

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestAnAPIServerThatRefusesApply(t *testing.T) {
	t.Parallel()
	refuse := func() kit.Interceptor {
		hook, _ := kit.Times(1000, kit.Request.IsApply, kit.Refusal(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType))
		return hook
	}
	t.Run("auto switches once", func(t *testing.T) {
		s := suite.New(t)
		deployAll(s)
		controller := s.RunWith(refuse(), "--server-side-apply=auto")
		expectConverged(s, s.CA.PEM())
		s.Expect(controller.Requests(kit.Request.IsApply)).NotTo(BeEmpty())
		controller.Reset()

		expectConverged(s, replaceCA(s))
		s.Expect(controller.Requests(kit.Request.IsApply)).To(BeEmpty())
		s.Expect(strings.Count(controller.Log(), "writes by JSON patch from now on")).To(Equal(1))
	})
	t.Run("true reports it", func(t *testing.T) {
		s := suite.New(t)
		deployAll(s)
		s.RunWith(refuse(), "--server-side-apply=true")
		s.AwaitFailure(v1alpha1.InjectionFailedReason, "set --server-side-apply to auto or false")
	})
}

func TestCheckFixesWithoutApply(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.CRD))
	s.Overwrite(target.CRD, "cainjector", s.CA.PEM())
	proxy, kubeconfig := s.Proxied(s.Cluster.Config)

	s.Expect(s.Cagraft(kubeconfig, "", "check", "--fix", "--server-side-apply=false", "-l", "app="+s.Name).Code).To(BeZero())

	s.Expect(proxy.Requests(kit.Request.IsWrite)).To(ConsistOf(HaveField("ContentType", string(types.JSONPatchType))))
}
