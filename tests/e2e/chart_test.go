//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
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
		case strings.Contains(u.GetKind(), "AdmissionPolicy"):
			u.SetNamespace("") // kustomize does not know that the kind has none
			// It also folds the lines of an expression anew.
			encoded, err := u.MarshalJSON()
			s.Expect(u.UnmarshalJSON(regexp.MustCompile(`(\\n)+ `).ReplaceAll(encoded, []byte(" "))), err).To(Succeed())
		}
		objects[u.GetKind()+"/"+u.GetNamespace()+"/"+u.GetName()] = u.Object
	}
	return objects
}

func TestTheChartEqualsTheKustomizations(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	for components, values := range map[string]string{
		"":                                    "replicas=1",
		"no-leader-election":                  "leaderElection.enabled=false",
		"self-signed":                         "selfSigned.enabled=true",
		"single-namespace self-signed":        "singleNamespace.enabled=true,selfSigned.enabled=true",
		"cert-manager-annotations":            "certManagerAnnotations.enabled=true",
		"guard self-signed configmap-targets": "guard.enabled=true,admissionPolicy.enabled=true,selfSigned.enabled=true,configMapTargets.enabled=true",
		"configmap-targets secret-targets least-privilege": "leastPrivilege.enabled=true,configMapTargets.enabled=true,secretTargets.enabled=true",
		"conversion-check":         "conversionCheck.enabled=true",
		"admission-policy":         "admissionPolicy.enabled=true",
		"admission-policy-v1beta1": "admissionPolicy.enabled=true,admissionPolicy.version=v1beta1",
	} {
		rendered, err := helm(s, "template", "cagraft", chartDir, "--set=image=registry.invalid/cagraft:unset,"+values)
		s.Expect(err).NotTo(HaveOccurred())
		exact := " == 'system:serviceaccount:" + s.Namespace + ":cagraft'"
		rendered = strings.NewReplacer("cagraft-helm-", "cagraft-", exact, ".matches('^system:serviceaccount:[^:]+:.*cagraft')").Replace(rendered)
		s.Expect(byKindAndName(s, rendered)).To(BeComparableTo(byKindAndName(s, s.Render(s.Namespace, strings.Fields(components)...))), components)
	}
}

func TestTheChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	for values, message := range map[string]string{
		"replicas=1": "make image",
		"image=a,podSecurityContext.runAsNonRoot=null":                     "--reset-then-reuse-values",
		"image=a,securityContext=null":                                     "--reset-then-reuse-values",
		"image=a,serverSideApply=maybe":                                    "serverSideApply",
		"image=a,leaderElection.enable=false":                              "enable",
		"image=a,certManagerAnnotations.enabled=true,watchLabelSelector=a": "must see everything",
	} {
		s.Expect(helm(s, "template", "cagraft", chartDir, "--set="+values)).Error().To(MatchError(ContainSubstring(message)))
	}
}

func TestTheChartTakesTheUsualValues(t *testing.T) {
	t.Parallel()
	s, values := suite.New(t), filepath.Join(t.TempDir(), "values.yaml")
	s.Expect(os.WriteFile(values, []byte(s.Example("guides/how-to.md", "# values.yaml")+`  - example.com/v1/Proxy=spec.caBundle
  - example.com/v1/Ingress=spec.caBundle
  - example.com/v1/Gateway/gateways=spec.caBundle
image: example.com/cagraft:v1
crds: {install: false}
podSecurityContext: {runAsUser: 1000}
securityContext: {readOnlyRootFilesystem: false}
labels: {team: platform}
annotations: {note: "a: b"}
podLabels: {team: platform, app.kubernetes.io/name: other}
podAnnotations: {prometheus.io/scrape: "false"}
extraEnv: [{name: SSL_CERT_FILE, value: /roots/ca.crt}, {name: GOMEMLIMIT, value: 400MiB}]
extraVolumes: [{name: roots, configMap: {name: roots}}]
extraVolumeMounts: [{name: roots, mountPath: /roots}]
podDisruptionBudget: {enabled: true, maxUnavailable: 50%}
podMonitor: {enabled: true, interval: 1m, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
guard: {enabled: false}
`), 0o600)).To(Succeed())
	podMonitors := `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podmonitors.monitoring.coreos.com, labels: {app: ` + s.Name + `}}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: PodMonitor, plural: podmonitors}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`
	s.Deploy(podMonitors, strings.NewReplacer("podmonitors", "prometheusrules", "PodMonitor", "PrometheusRule").Replace(podMonitors))
	s.Eventually(func() (string, error) { return helm(s, "install", s.Name, chartDir, "-f", values) }).ShouldNot(BeEmpty())
	defer uninstall(s, s.Name)

	const pod, container = "deployment {.spec.template", "deployment {.spec.template.spec.containers[0]"
	for query, want := range map[string]string{
		"deployment {.metadata.labels.team},{.metadata.annotations.note}": "platform,a: b",
		pod + ".metadata.labels}":                 `"app.kubernetes.io/name":"cagraft","team":"platform"`,
		pod + ".metadata.annotations}":            `"prometheus.io/port":"8080","prometheus.io/scrape":"false"`,
		pod + ".spec.securityContext}":            `"runAsNonRoot":true,"runAsUser":1000`,
		pod + ".spec.volumes[0].configMap.name}":  "roots",
		container + ".securityContext}":           `{"drop":["ALL"]},"readOnlyRootFilesystem":false`,
		container + ".env[*].value}":              "/roots/ca.crt 400MiB",
		container + ".volumeMounts[0].mountPath}": "/roots",
		container + ".args}":                      "--extra-kind=externaldata.gatekeeper.sh/v1beta1/Provider=spec.caBundle",
		"prometheusrule {.metadata.labels.release},{.spec.groups[0].rules[*].alert}": "prometheus,CagraftAbsent CAInjectionNotReady",
		"pdb {.spec.maxUnavailable}": "50%",
		"podmonitor {.metadata.labels.release},{.spec.podMetricsEndpoints[0]}": `prometheus,{"honorLabels":true,"interval":"1m","port":"metrics"}`,
	} {
		kind, path, _ := strings.Cut(query, " ")
		s.Expect(s.Kubectl("", "get", kind, s.Name, "-o", "jsonpath="+path)).To(ContainSubstring(want), query)
	}

	var role rbacv1.ClusterRole
	s.Expect(s.Cluster.Get(s.Ctx, client.ObjectKey{Name: s.Name + "-targets"}, &role)).To(Succeed())
	var want []rbacv1.PolicyRule
	for arg := range strings.FieldsSeq(s.Kubectl("", "get", "deployment", s.Name, "-o", "jsonpath={..args[*]}")) {
		if description, found := strings.CutPrefix(arg, "--extra-kind="); found {
			kind, err := target.ParseKind(description)
			s.Expect(err).NotTo(HaveOccurred())
			want = append(want, rbacv1.PolicyRule{APIGroups: []string{kind.Resource.Group}, Resources: []string{kind.Resource.Resource}, Verbs: []string{"get", "list", "patch", "watch"}})
		}
	}
	s.Expect(role.Rules[len(role.Rules)-5:]).To(And(HaveLen(5), Equal(want)))
}

// onEmptyCluster runs a scenario on an API server that has never seen cagraft.
func onEmptyCluster(t *testing.T, binary string, install func(*kit.Cluster)) *kit.Scenario {
	t.Helper()
	cluster, err := kit.StartCluster(t.Context(), policyFlags...)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(cluster.Stop()).To(Succeed()) })
	install(cluster)
	NewWithT(t).Expect(cluster.Kubectl(t.Context(), "", "wait", "--for=condition=Established", "crd/cainjections.cagraft.dev")).NotTo(BeEmpty())
	return kit.NewScenario(t, cluster, binary)
}

// runDeployment stands in for the kubelet.
func runDeployment(s *kit.Scenario) *kit.Controller {
	return s.Launch(s.Account(kit.Namespace), nil, s.InstalledPod(kit.Namespace).Containers[0].Args[1:]...)
}

func TestTheChartInstalls(t *testing.T) {
	t.Parallel()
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
	s.Expect(os.WriteFile(values, []byte(s.Example("guides/install.md", "# values.yaml")), 0o600)).To(Succeed())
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

// uninstall keeps a release's admission policies from the next test on that cluster.
func uninstall(s *kit.Scenario, release string) {
	s.Expect(helm(s, "uninstall", release)).To(ContainSubstring("uninstalled"))
}
