package kit

import (
	"context"
	"fmt"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/fluxcd/pkg/runtime/conditions/check"
	"github.com/fluxcd/pkg/runtime/patch"
	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
)

// checkEveryStatus holds each version of each CAInjection of the scenario to
// Flux's conventions, however briefly it exists.
func (s *Scenario) checkEveryStatus() {
	s.T.Helper()
	watch, err := s.Cluster.Watch(s.Ctx, &v1alpha1.CAInjectionList{}, client.InNamespace(s.Namespace), fromCache())
	s.Expect(err).NotTo(gomega.HaveOccurred())
	violations := make(chan []error)
	go func() {
		var found []error
		for event := range watch.ResultChan() {
			if obj, ok := event.Object.(*v1alpha1.CAInjection); ok {
				if err := checkStatus(s.Ctx, obj); err != nil {
					found = append(found, fmt.Errorf("%w in %+v", err, obj.Status.Conditions))
				}
			}
		}
		violations <- found
	}()
	s.T.Cleanup(func() {
		watch.Stop()
		s.Expect(<-violations).To(gomega.BeEmpty())
	})
}

func checkStatus(ctx context.Context, obj *v1alpha1.CAInjection) error {
	want := status.InProgressStatus
	// Only a new spec, which the controller has not seen, may be ahead of Ready.
	if ready := conditions.Get(obj, meta.ReadyCondition); ready != nil &&
		(ready.ObservedGeneration == obj.Generation || obj.Status.ObservedGeneration == obj.Generation) {
		checker := check.NewChecker(nil, &check.Conditions{NegativePolarity: []string{meta.StalledCondition, meta.ReconcilingCondition}})
		if conditions.IsUnknown(obj, meta.ReadyCondition) {
			checker = check.NewInProgressChecker(nil)
		}
		checker.DisableFetch = true
		if fail, warn := checker.Check(ctx, obj); fail != nil || warn != nil {
			return utilerrors.NewAggregate([]error{fail, warn})
		}
		if conditions.IsReady(obj) {
			want = status.CurrentStatus
		} else if conditions.IsStalled(obj) {
			want = status.FailedStatus
		}
	}
	if got, err := Kstatus(obj); err != nil || got != want {
		return fmt.Errorf("kstatus says %s, not %s: %w", got, want, err)
	}
	return nil
}

// Kstatus is what a Kustomization's health check makes of a CAInjection.
func Kstatus(obj *v1alpha1.CAInjection) (status.Status, error) {
	u, err := patch.ToUnstructured(obj)
	if err != nil {
		return "", err
	}
	result, err := status.Compute(u)
	if err != nil {
		return "", err
	}
	return result.Status, nil
}

// fromCache starts a watch without a round to etcd. An old etcd cannot tell
// the API server that its cache is current, and the watch would time out.
func fromCache() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}

// AwaitVerified waits until the CAInjection main has that verdict.
func (s *Scenario) AwaitVerified(reason string, texts ...string) *v1alpha1.CAInjection {
	s.T.Helper()
	return s.Await("main", v1alpha1.VerifiedCondition, reason, texts...)
}
