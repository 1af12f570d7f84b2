package kit

import (
	"fmt"
	"sync"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
)

// React calls act whenever the app's target of a kind changes, until the test
// ends or stop is called.
func (s *Scenario) React(kind *target.Kind, act func(*target.Target)) (stop func()) {
	s.T.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GVK())
	watch, err := s.Cluster.Watch(s.Ctx, list, client.MatchingFields{"metadata.name": s.Ref(kind).Name}, fromCache())
	s.Expect(err).NotTo(gomega.HaveOccurred())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for event := range watch.ResultChan() {
			if u, ok := event.Object.(*unstructured.Unstructured); ok {
				if t, err := target.BuiltIn.From(u); err == nil && t.DeletionTimestamp == nil {
					act(t)
				}
			}
		}
	}()
	stop = sync.OnceFunc(func() {
		watch.Stop()
		<-done
	})
	s.T.Cleanup(stop)
	return stop
}

// Cainjector is the field manager of a current cainjector.
const Cainjector = "cert-manager-cainjector"

// InjectorAnnotation is the metadata that asks cainjector for the Secret ca.
func (a App) InjectorAnnotation() string {
	return "annotations: {" + target.InjectFromSecret + ": " + a.Namespace + "/ca}"
}

// PlayCainjector takes the claim on the bundle back after each change, for as
// long as the target has cainjector's annotation.
func (s *Scenario) PlayCainjector(kind *target.Kind) (stop func()) {
	s.T.Helper()
	stop = s.React(kind, func(t *target.Target) {
		if t.InjectorAnnotation() != "" && len(t.Slots) > 0 {
			// The version keeps a late apply from outliving the annotation. A
			// conflict means that another event is on its way.
			pinned := WithMetadata(s.Injected(kind, s.CA.PEM()), fmt.Sprintf("resourceVersion: %q", t.ResourceVersion))
			_ = s.Cluster.Deploy(s.Ctx, Cainjector, pinned)
		}
	})
	s.Eventually(s.Managers).WithArguments(kind).Should(gomega.ContainElement(Cainjector))
	return stop
}

// AwaitNo waits until the CAInjection main lacks a condition.
func (s *Scenario) AwaitNo(conditionType string) {
	s.T.Helper()
	s.Eventually(func() *metav1.Condition { return conditions.Get(s.Get("main"), conditionType) }).Should(gomega.BeNil())
}
