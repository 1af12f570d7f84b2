package integration

import (
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/patch"
	. "github.com/onsi/gomega"
	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func toLua(vm *lua.LState, value any) lua.LValue {
	table := vm.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case bool:
		return lua.LBool(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(vm, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(vm, item))
		}
	default:
		return lua.LNil
	}
	return table
}

// argoHealth runs the health check of the docs in Argo CD's interpreter, with only its base library.
func argoHealth(s *kit.Scenario, obj *v1alpha1.CAInjection) string {
	var config corev1.ConfigMap
	s.Expect(yaml.UnmarshalStrict([]byte(s.Example("guides/argocd.md", "name: argocd-cm")), &config)).To(Succeed())
	u, err := patch.ToUnstructured(obj)
	s.Expect(err).NotTo(HaveOccurred())

	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	vm.SetGlobal("obj", toLua(vm, u.Object))
	s.Expect(vm.DoString(config.Data["resource.customizations.health.cagraft.dev_CAInjection"])).To(Succeed())
	return vm.GetField(vm.Get(-1), "status").String() + ": " + vm.GetField(vm.Get(-1), "message").String()
}

func TestTheHealthCheckForArgoCD(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Injection())
	s.Expect(argoHealth(s, s.Get("main"))).To(HavePrefix("Progressing: Waiting"))

	controller := s.Run()
	s.Expect(argoHealth(s, s.AwaitFailure(v1alpha1.SourceNotFoundReason))).To(HavePrefix("Progressing: Secret ca does not exist"))
	s.Deploy(s.Source(s.CA.PEM()))
	s.Expect(argoHealth(s, s.AwaitReady())).To(HavePrefix("Healthy: Injected"))

	s.Deploy(s.TLSSecret("ca", s.CA.PEM(), s.CA.Issue("typo.svc").PEM()))
	s.Expect(argoHealth(s, s.AwaitVerified(v1alpha1.NameMismatchReason))).To(MatchRegexp("^Degraded: .*reissue"))
	s.Deploy(s.Injection("suspend: true"))
	s.Expect(argoHealth(s, s.Await("main", meta.ReadyCondition, meta.SuspendedReason))).To(HavePrefix("Suspended"))
	s.Deploy(s.Source(s.CA.PEM()), s.Injection("sources: [{inline: oops}]"))
	s.Expect(argoHealth(s, s.AwaitFailure(v1alpha1.InvalidBundleReason))).To(MatchRegexp("^Degraded: .*without a certificate"))

	t.Log("a status of an older generation does not count")
	s.Deploy(s.Injection())
	s.AwaitReady()
	controller.Shutdown()
	s.Deploy(s.Injection("interval: 2h"))
	s.Expect(argoHealth(s, s.Get("main"))).To(HavePrefix("Progressing: Waiting"))
}
