package kit

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
)

// Deployer is the field manager that stands for GitOps.
const Deployer = "kustomize-controller"

// Scenario is one test's app, in a namespace of its own.
type Scenario struct {
	*gomega.WithT
	App

	T       *testing.T
	Ctx     context.Context //nolint:containedctx // a scenario lives as long as its test
	Cluster *Cluster
	CA      testcert.Cert

	binary string
	clock  *Clock
}

var scenarios atomic.Int64

// New begins a scenario on the test's cluster.
func (s *Suite) New(t *testing.T) *Scenario {
	t.Helper()
	return NewScenario(t, s.clusterOf(t), s.Binary)
}

// NewScenario begins one on any cluster, and removes its CAInjections and targets at the end of the test.
func NewScenario(t *testing.T, cluster *Cluster, binary string) *Scenario {
	t.Helper()
	name := fmt.Sprint(cluster.prefix, scenarios.Add(1))
	sc := &Scenario{
		WithT: gomega.NewWithT(t), App: App{Namespace: name, Name: name},
		T: t, Ctx: context.WithoutCancel(t.Context()), Cluster: cluster, CA: testcert.NewCA(name), binary: binary,
	}
	sc.SetDefaultEventuallyTimeout(30 * time.Second)
	sc.SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	sc.SetDefaultConsistentlyDuration(time.Second)
	sc.SetDefaultConsistentlyPollingInterval(25 * time.Millisecond)
	sc.Create(sc.NamespaceManifest())
	// It is applied, so that a later deploy can change its type.
	if err := sc.TryDeploy(sc.Service()); apierrors.IsUnsupportedMediaType(err) {
		sc.Create(sc.Service())
	} else {
		sc.Expect(err).To(gomega.Succeed())
	}

	t.Cleanup(func() {
		for _, kind := range []*target.Kind{target.Validating, target.Mutating, target.APIService, target.CRD} {
			sc.Expect(cluster.DeleteAllOf(sc.Ctx, kind.New(), client.MatchingLabels{"app": name})).To(gomega.Succeed())
		}
		for _, kind := range target.Keyed {
			sc.Expect(cluster.DeleteAllOf(sc.Ctx, kind.New(), client.InNamespace(name), client.HasLabels{v1alpha1.InjectKeyLabel})).To(gomega.Succeed())
		}
		sc.Expect(client.IgnoreNotFound(cluster.DeleteAllOf(sc.Ctx, &v1alpha1.CAInjection{}, client.InNamespace(name)))).To(gomega.Succeed())
	})
	sc.checkEveryStatus()
	return sc
}

// Deploy applies manifests as GitOps would.
func (s *Scenario) Deploy(manifests ...string) {
	s.T.Helper()
	s.Expect(s.TryDeploy(manifests...)).To(gomega.Succeed())
}

// TryDeploy is Deploy for manifests that may be rejected.
func (s *Scenario) TryDeploy(manifests ...string) error {
	return s.Cluster.Deploy(s.Ctx, Deployer, Docs(manifests...))
}

// DeployAs applies manifests under another field manager.
func (s *Scenario) DeployAs(manager string, manifests ...string) {
	s.T.Helper()
	s.Expect(s.Cluster.Deploy(s.Ctx, manager, Docs(manifests...))).To(gomega.Succeed())
}

// Create makes objects without server-side apply.
func (s *Scenario) Create(manifests ...string) {
	s.T.Helper()
	for _, u := range s.Parse(manifests...) {
		s.Expect(s.Cluster.Create(s.Ctx, u, client.FieldOwner(Deployer))).To(gomega.Succeed())
	}
}

// Delete removes the objects of the manifests, and waits until they are gone.
func (s *Scenario) Delete(manifests ...string) {
	s.T.Helper()
	for _, u := range s.Parse(manifests...) {
		s.Expect(s.Cluster.Delete(s.Ctx, u)).To(gomega.Succeed())
		s.Eventually(func() error { return s.Cluster.Get(s.Ctx, client.ObjectKeyFromObject(u), u) }).
			Should(gomega.MatchError(gomega.ContainSubstring("not found")))
	}
}

// Parse reads manifests.
func (s *Scenario) Parse(manifests ...string) []*unstructured.Unstructured {
	s.T.Helper()
	objects, err := ssautils.ReadObjects(strings.NewReader(Docs(manifests...)))
	s.Expect(err).NotTo(gomega.HaveOccurred())
	return objects
}

// Targets returns the usual manifests of all four kinds.
func (s *Scenario) Targets() string {
	var manifests []string
	for _, kind := range target.BuiltIn {
		manifests = append(manifests, s.Target(kind))
	}
	return Docs(manifests...)
}

// Source is the Secret ca with the given content.
func (s *Scenario) Source(value string) string { return s.Secret("ca", value) }

// Injection is the CAInjection main, from the Secret ca into all that calls
// the app's Service. Each further line is a field of the spec, and may replace
// one of those. The interval is long, so that only a watch can explain a change,
// and there is no overlap, so that the slots hold exactly the source.
func (s *Scenario) Injection(lines ...string) string {
	spec := strings.Join(lines, "\n")
	for _, line := range []string{"sources: [{secret: {name: ca}}]", "targets: [{service: widget-webhook}]", "interval: 1h", "rotation: {overlap: 0s}"} {
		if field, _, _ := strings.Cut(line, " "); !strings.Contains("\n"+spec, "\n"+field) {
			spec += "\n" + line
		}
	}
	return s.CAInjection("main", spec)
}

// Get returns the CAInjection of that name.
func (s *Scenario) Get(name string) *v1alpha1.CAInjection {
	s.T.Helper()
	obj := &v1alpha1.CAInjection{}
	s.Expect(s.Cluster.Get(s.Ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, obj)).To(gomega.Succeed())
	return obj
}

// Await waits until the current generation of a CAInjection has a condition
// with that reason, and with each of the texts in its message.
func (s *Scenario) Await(name, conditionType, reason string, texts ...string) *v1alpha1.CAInjection {
	s.T.Helper()
	var obj *v1alpha1.CAInjection
	s.Eventually(func(g gomega.Gomega) {
		obj = &v1alpha1.CAInjection{}
		g.Expect(s.Cluster.Get(s.Ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, obj)).To(gomega.Succeed())
		g.Expect(obj.Status.ObservedGeneration).To(gomega.Equal(obj.Generation))
		condition := conditions.Get(obj, conditionType)
		g.Expect(condition).NotTo(gomega.BeNil(), "conditions: %v", obj.Status.Conditions)
		g.Expect(condition.Reason).To(gomega.Equal(reason), condition.Message)
		for _, text := range texts {
			g.Expect(condition.Message).To(gomega.ContainSubstring(text))
		}
	}).Should(gomega.Succeed())
	return obj
}

// AwaitReady waits until the CAInjection main is Ready.
func (s *Scenario) AwaitReady(texts ...string) *v1alpha1.CAInjection {
	s.T.Helper()
	return s.Await("main", meta.ReadyCondition, meta.SucceededReason, texts...)
}

// AwaitFailure waits until the CAInjection main is not Ready for that reason.
func (s *Scenario) AwaitFailure(reason string, texts ...string) *v1alpha1.CAInjection {
	s.T.Helper()
	obj := s.Await("main", meta.ReadyCondition, reason, texts...)
	s.Expect(conditions.Get(obj, meta.ReadyCondition).Status).To(gomega.Equal(metav1.ConditionFalse))
	return obj
}

// RequestReconcile asks for a pass over main, and waits for the answer.
func (s *Scenario) RequestReconcile() {
	s.T.Helper()
	token := time.Now().Format(time.RFC3339Nano)
	s.Expect(s.Cluster.Patch(s.Ctx, s.Get("main"), Annotation(meta.ReconcileRequestAnnotation, token))).To(gomega.Succeed())
	s.Eventually(func() string { return s.Get("main").Status.LastHandledReconcileAt }).Should(gomega.Equal(token))
}

// Annotation is a patch that sets one annotation.
func Annotation(key, value string) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, key, value))
}

// Kubectl runs kubectl in the scenario's namespace.
func (s *Scenario) Kubectl(stdin string, args ...string) string {
	s.T.Helper()
	out, err := s.Cluster.Kubectl(s.Ctx, stdin, append([]string{"-n", s.Namespace}, args...)...)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	return out
}

// For returns the scenario with another app's manifests and targets.
func (s *Scenario) For(app App) *Scenario {
	view := *s
	view.App = app
	return &view
}
