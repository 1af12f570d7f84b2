//go:build e2e && linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cagraft.dev/cagraft/tests/kit"
)

// published is the version in the Flux guide.
const published = "v0.1.0"

func startRegistry(s *kit.Scenario) string {
	address := s.FreeAddress()
	registry, err := s.Cluster.Start(kit.Root("bin", "crane"), nil, "registry", "serve", "--address="+address)
	s.Expect(err).NotTo(HaveOccurred())
	s.T.Cleanup(registry.Kill)
	s.Eventually(kit.Fetch).WithArguments(s.Ctx, "http://"+address+"/v2/").Should(BeEmpty())
	return address + "/platform"
}

// installByFlux applies an example of the guide to an empty cluster. pull stands
// in for source-controller, and returns the artifact of an OCIRepository's URL and tag.
func installByFlux(t *testing.T, outer *kit.Scenario, example string, pull func(url, tag string) []byte) (*kit.Scenario, *repo) {
	t.Helper()
	flux := outer.For(kit.App{Namespace: "flux-system"})
	flux.T, flux.WithT = t, NewWithT(t)
	var installer *repo
	return onEmptyCluster(t, "", func(cluster *kit.Cluster) {
		flux.Cluster = cluster
		flux.Expect(startFlux(t.Context(), cluster)).To(Succeed())
		objects := flux.Parse(example)
		flux.Expect(objects).To(HaveLen(2))
		flux.Deploy(flux.NamespaceManifest(), example)

		url, _, _ := unstructured.NestedString(objects[0].Object, "spec", "url")
		tag, _, _ := unstructured.NestedString(objects[0].Object, "spec", "ref", "tag")
		digest := shell(t, kit.Root(), `bin/crane digest "$ARTIFACT"`, "ARTIFACT="+strings.TrimPrefix(url, "oci://")+":"+tag)
		installer = serve(flux, "cagraft", "OCIRepository", objects[1].GetAPIVersion(), objects[1].GetKind()).
			announceTarball(pull(url, tag), func(string) string { return tag + "@" + digest })
		flux.Eventually(func() error {
			_, err := cluster.Kubectl(t.Context(), "", "-n", kit.Namespace, "get", "deployment/cagraft")
			return err
		}).WithTimeout(time.Minute).WithPolling(time.Second).Should(Succeed())
	}), installer
}

func TestWhatIsPublishedInstallsByFlux(t *testing.T) {
	t.Parallel()
	outer := suite.New(t)
	registry := startRegistry(outer)
	pushed := makeRelease(t, "make -s publish IMAGE_ARCHS="+runtime.GOARCH+" VERSION="+published+" REGISTRY="+registry)
	image := strings.Fields(pushed)[1]
	outer.Expect(image).To(HavePrefix(registry + "/cagraft:" + published + "@sha256:"))

	for kind, test := range map[string]struct {
		page, marker string
		// user is that of the image, or as high as OpenShift picks it.
		user int
		pull string
	}{
		"Kustomization": {"getting-started.md", "cagraft-manifests", 0, `mkdir out && "$BIN/flux/bin/flux" pull artifact "$URL:$TAG" --output out && tar -czf cagraft.tgz -C out .`},
		"HelmRelease":   {"guides/install.md", "charts/cagraft", 1000650000, `HELM_CACHE_HOME=$PWD "$BIN/helm/bin/helm" pull "$URL" --version "$TAG" --plain-http && mv cagraft-*.tgz cagraft.tgz`},
	} {
		t.Run(kind, func(t *testing.T) {
			example := strings.ReplaceAll(outer.Example(test.page, test.marker), "registry.example.com/platform", registry)
			s, installer := installByFlux(t, outer, example, func(url, tag string) []byte {
				dir := t.TempDir()
				shell(t, dir, test.pull, "BIN="+kit.Root("bin"), "URL="+url, "TAG="+tag)
				artifact, err := os.ReadFile(filepath.Join(dir, "cagraft.tgz"))
				NewWithT(t).Expect(err).NotTo(HaveOccurred())
				return artifact
			})
			s.Expect(s.InstalledPod(kit.Namespace).Containers[0].Image).To(Equal(image))
			s.Expect(installer.ready()).NotTo(HavePrefix("True"), "it waits for the pod")

			runPod(s, test.user)

			s.Eventually(installer.ready).WithTimeout(time.Minute).Should(HavePrefix("True"))
			s.Deploy(s.Targets(), s.Source(s.CA.PEM()), s.Injection())
			s.AwaitReady("into 4 targets")
			s.AwaitGuarded()
		})
	}
}

func TestPublishingSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	for variables, remedy := range map[string]string{
		"REGISTRY= VERSION=v1.0.0":             "REGISTRY=registry.example.com/platform",
		"REGISTRY=127.0.0.1:1 VERSION=849ad8d": "VERSION=v0.1.0",
	} {
		cmd := exec.CommandContext(t.Context(), "make", append([]string{"-s", "-C", kit.Root(), "publish"}, strings.Fields(variables)...)...)
		_, err := kit.Output(cmd)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(remedy)))
	}
}
