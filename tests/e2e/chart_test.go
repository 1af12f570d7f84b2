//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cagraft.dev/cagraft/tests/kit"
)

var chartDir = kit.Root("config", "chart")

// byKindAndName keys the objects by kind and name, without what is Helm's or
// kustomize's own. The Deployment's arguments are tested by running them.
func byKindAndName(s *kit.Scenario, manifests string) map[string]map[string]any {
	objects := map[string]map[string]any{}
	for _, u := range s.Parse(manifests) {
		unstructured.RemoveNestedField(u.Object, "metadata", "labels", "app.kubernetes.io/name")
		unstructured.RemoveNestedField(u.Object, "metadata", "annotations")
		if len(u.GetLabels()) == 0 {
			u.SetLabels(nil)
		}
		switch {
		case u.GetKind() == "Namespace":
			continue
		case u.GetKind() == "Deployment":
			u.Object, _, _ = unstructured.NestedMap(u.Object, "spec", "template", "spec")
			containers, _ := u.Object["containers"].([]any)
			container, _ := containers[0].(map[string]any)
			delete(container, "args")
		case strings.HasPrefix(u.GetKind(), "MutatingAdmissionPolicy"):
			u.SetNamespace("") // kustomize does not know that the kind has none
		}
		objects[u.GetKind()+"/"+u.GetNamespace()+"/"+u.GetName()] = u.Object
	}
	return objects
}

func TestTheChartEqualsTheKustomizations(t *testing.T) {
	s := suite.New(t)
	for components, values := range map[string]string{
		"":                             "replicas=1",
		"no-leader-election":           "leaderElection.enabled=false",
		"self-signed":                  "selfSigned.enabled=true",
		"single-namespace self-signed": "singleNamespace.enabled=true,selfSigned.enabled=true",
		"cert-manager-annotations":     "certManagerAnnotations.enabled=true",
		"guard":                        "guard.enabled=true,admissionPolicy.enabled=true",
		"admission-policy":             "admissionPolicy.enabled=true",
		"admission-policy-v1beta1":     "admissionPolicy.enabled=true,admissionPolicy.version=v1beta1",
	} {
		rendered, err := helm(s, "template", "cagraft", chartDir, "--set=image=registry.invalid/cagraft:unset,"+values)
		s.Expect(err).NotTo(HaveOccurred())
		s.Expect(byKindAndName(s, strings.ReplaceAll(rendered, "cagraft-helm-", "cagraft-"))).To(BeComparableTo(byKindAndName(s, s.Render(s.Namespace, strings.Fields(components)...))), components)
	}
}

func TestTheChartRefusesBadValues(t *testing.T) {
	s := suite.New(t)
	for values, message := range map[string]string{
		"replicas=1":                          "make image",
		"image=a,serverSideApply=maybe":       "serverSideApply",
		"image=a,leaderElection.enable=false": "enable",
		"image=a,certManagerAnnotations.enabled=true,watchLabelSelector=a": "must see everything",
	} {
		s.Expect(helm(s, "template", "cagraft", chartDir, "--set="+values)).Error().To(MatchError(ContainSubstring(message)))
	}
}

// onEmptyCluster runs a scenario on an API server that has never seen cagraft.
func onEmptyCluster(t *testing.T, binary string, install func(*kit.Cluster)) *kit.Scenario {
	t.Helper()
	cluster, err := kit.StartCluster(t.Context(), policyFlags...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(cluster.Stop()).To(Succeed()) })
	install(cluster)
	NewWithT(t).Expect(cluster.Kubectl(t.Context(), "", "wait", "--for=condition=Established", "crd/cainjections.cagraft.dev")).NotTo(BeEmpty())
	return (&kit.Suite{Cluster: cluster, Binary: binary}).New(t)
}

// runDeployment stands in for the kubelet.
func runDeployment(s *kit.Scenario) *kit.Controller {
	return s.Launch(s.Account(kit.Namespace), nil, s.InstalledPod(kit.Namespace).Containers[0].Args[1:]...)
}

func TestTheChartInstalls(t *testing.T) {
	upgrade := func(cluster *kit.Cluster, args ...string) {
		NewWithT(t).Expect(helmIn(t, cluster, kit.Namespace,
			append([]string{"upgrade", "--install", "cagraft", chartDir, "--create-namespace", "--set=image=example.com/cagraft:v1"}, args...)...)).NotTo(BeEmpty())
	}
	s := onEmptyCluster(t, suite.Binary, func(cluster *kit.Cluster) { upgrade(cluster) })
	s.Deploy(s.Targets(), s.Source(s.CA.PEM()), s.Injection())
	controller := runDeployment(s)
	s.AwaitReady("into 4 targets")
	s.AwaitGuarded()
	controller.Shutdown()
	s.Expect(controller.Requests(kit.Request.IsLease)).NotTo(BeEmpty())

	values := filepath.Join(t.TempDir(), "values.yaml")
	s.Expect(os.WriteFile(values, []byte(s.Example("install.md", "# values.yaml")), 0o600)).To(Succeed())
	upgrade(s.Cluster, "-f", values, "--set=serverSideApply=false,admissionPolicy.enabled=true,admissionPolicy.version=v1beta1")
	s.Deploy(s.Injection("sources: [{selfSigned: {secretName: tls}}]"))
	controller = runDeployment(s)
	s.AwaitReady("into 4 targets")
	s.Expect(controller.Requests(kit.Request.IsLease)).To(BeEmpty())

	t.Log("a second release comes and goes")
	policies := func() []string {
		return strings.Fields(s.Kubectl("", "get", "mutatingadmissionpolicies,mutatingadmissionpolicybindings", "-o", "name"))
	}
	first := policies()
	s.Expect(first).NotTo(ContainElement(HaveSuffix("/cagraft-orphaned-webhook")), "the component may be installed too")
	s.Expect(helm(s, "install", "second", chartDir, "--set=image=example.com/cagraft:v1,crds.install=false")).NotTo(BeEmpty())
	s.Expect(policies()).To(HaveLen(2 * len(first)))
	s.Expect(helm(s, "uninstall", "second")).NotTo(BeEmpty())
	s.Expect(policies()).To(Equal(first))

	controller.Shutdown()
	s.Expect(helmIn(t, s.Cluster, kit.Namespace, "uninstall", "cagraft")).To(ContainSubstring("kept"))
	s.AwaitReady()
	s.Expect(policies()).To(BeEmpty())
}
