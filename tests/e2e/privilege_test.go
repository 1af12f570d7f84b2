//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testtarget"
)

func TestLeastPrivilegeHoldsUnderOtherNames(t *testing.T) {
	t.Parallel()
	s := onEmptyCluster(t, suite.Binary, func(cluster *kit.Cluster) {
		NewWithT(t).Expect(cluster.Kubectl(t.Context(), "", "apply", "-k", kit.Root("config", "crd"))).NotTo(BeEmpty())
	})
	extra := s.ExtensionConfig()
	s.Deploy(extra.CRD(""), s.Target(target.Validating))
	extra.Store("a", `clientConfig: {url: "https://127.0.0.1:1"}`)
	patch := func(account, resource, body string) func() error {
		return func() error {
			_, err := s.Cluster.Kubectl(s.Ctx, "", "patch", resource, "--type=json", "-p", body, "--as=system:serviceaccount:"+account)
			return err
		}
	}
	set := func(path, value string) string {
		return `[{"op": "add", "path": "` + path + `", "value": "` + value + `"}]`
	}
	expectLimits := func(account, resource, config, field string) {
		t.Helper()
		s.Expect(s.Cluster.AwaitPolicies(s.Ctx)).To(Succeed())
		s.Eventually(patch(account, resource, set(config+"/caBundle", testtarget.Encode(account)))).Should(Succeed())
		s.Eventually(func() error {
			return patch(account, resource, set(config+field, fmt.Sprint("/v", time.Now().UnixNano())))()
		}).
			Should(MatchError(ContainSubstring("cagraft may change only")))
	}
	webhooks := "validatingwebhookconfiguration/" + s.Name

	s.Expect(helm(s, "install", "trust", chartDir, "--set=image=example.com/cagraft:v1,crds.install=false,extraKinds={"+extra.Description()+"}")).NotTo(BeEmpty())
	defer uninstall(s, "trust")
	expectLimits(s.Namespace+":trust", webhooks, "/webhooks/1/clientConfig", "/service/path")
	expectLimits(s.Namespace+":trust", extra.Resource()+"/a", "/spec/clientConfig", "/url")

	s.Kubectl(s.Overlay("namespace: "+s.Namespace+"\nnameSuffix: -widgets\nresources: [config/guarded]"), "apply", "--server-side", "--force-conflicts", "-f", "-")
	expectLimits(s.Namespace+":cagraft-widgets", webhooks, "/webhooks/1/clientConfig", "/service/path")
}
