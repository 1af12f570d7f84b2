//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// install applies the shipped manifests with the guard and self-signed, and returns them.
func install(t *testing.T, cluster *kit.Cluster) (manifests string, uninstall func()) {
	t.Helper()
	g, dir, ctx := NewWithT(t), t.TempDir(), context.WithoutCancel(t.Context())
	overlay := fmt.Sprintf("resources: [config/guarded]\ncomponents: [config/components/self-signed]\n"+
		"images: [{name: registry.invalid/cagraft, newName: %s/cagraft, newTag: %q}]", os.Getenv("REGISTRY"), os.Getenv("TAG"))
	g.Expect(os.CopyFS(filepath.Join(dir, "config"), os.DirFS(kit.Root("config")))).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(overlay), 0o600)).To(Succeed())
	manifests, err := cluster.Kubectl(ctx, "", "kustomize", dir)
	g.Expect(err).NotTo(HaveOccurred())

	uninstall = func() {
		g.Expect(cluster.Kubectl(ctx, manifests, "delete", "--ignore-not-found", "-f", "-")).Error().NotTo(HaveOccurred())
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(cluster.Kubectl(ctx, "", "-n", kit.Namespace, "logs", "deployment/cagraft", "--tail=100"))
		}
		uninstall()
	})
	g.Expect(cluster.Kubectl(ctx, manifests, "apply", "--server-side", "-f", "-")).NotTo(BeEmpty())
	g.Expect(cluster.Kubectl(ctx, "", "-n", kit.Namespace, "rollout", "status", "deployment/cagraft", "--timeout="+patience.String())).NotTo(BeEmpty())
	return manifests, uninstall
}

// leftovers lists the cluster-scoped objects that have cagraft in their name, and are no scenario's.
func leftovers(t *testing.T, cluster *kit.Cluster) []string {
	t.Helper()
	const kinds = "namespaces,customresourcedefinitions,clusterroles,clusterrolebindings," +
		"mutatingadmissionpolicies,mutatingadmissionpolicybindings,validatingadmissionpolicies,validatingadmissionpolicybindings"
	all, err := cluster.Kubectl(t.Context(), "", "get", kinds, "-o", "name")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return slices.DeleteFunc(strings.Fields(all), func(name string) bool {
		return !strings.Contains(name, "cagraft") || strings.Contains(name, "cagrafttest")
	})
}

// rollOutCagraft runs a command that replaces its pod, and waits for the new one to work.
func (s *story) rollOutCagraft(stdin string, args ...string) {
	kubectl := func(stdin string, args ...string) string {
		out, err := s.Cluster.Kubectl(s.Ctx, stdin, append([]string{"-n", kit.Namespace}, args...)...)
		s.Expect(err).NotTo(HaveOccurred())
		return out
	}
	before := kubectl("", "get", "pods", "-o", "name")
	kubectl(stdin, args...)
	kubectl("", "rollout", "status", "deployment/cagraft", "--timeout="+patience.String())
	s.Eventually(kubectl).WithArguments("", "get", "pods", "-o", "name").ShouldNot(ContainSubstring(before))
	s.RequestReconcile()
	s.AwaitGuarded()
}

// upgrade applies the manifests with the second image, while a deploy writes a placeholder.
func (s *story) upgrade(manifests string) {
	stop := s.Every(time.Second, func() { s.Deploy(s.WithBundle("\n").Target(target.Validating)) })
	defer stop()
	image := "/cagraft:" + os.Getenv("TAG")
	s.rollOutCagraft(strings.Replace(manifests, image, image+"-next", 1), "apply", "--server-side", "-f", "-")
}
