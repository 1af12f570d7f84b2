// Package installation tells a command whether a controller runs. Without one, a stored status may be out of date.
package installation

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// Installation is an installation of cagraft that has an InjectionTable on the cluster.
type Installation struct {
	Name string
	// Stopped is the evidence that the controller is not running. It is empty if the controller runs, or may.
	Stopped string
	// Unseen is set if it is unknown whether the controller runs.
	Unseen            bool
	ServesAnnotations bool

	verdicts map[string][]v1alpha1.ServerStatus
}

// All holds the installations of a cluster.
type All struct {
	List []Installation
	// Err is why they could not be read.
	Err error
}

// Read lists the installations. A cluster without the InjectionTable CRD has none.
func Read(ctx context.Context, c client.Reader) (all All) {
	all.Err = client.IgnoreNotFound(kube.Each(ctx, c, &v1alpha1.InjectionTableList{}, func(table *v1alpha1.InjectionTable) error {
		if table.Spec.Controller.Namespace == "" {
			return nil // a ledger, which the controller has yet to migrate, is no installation
		}
		in := Installation{Name: table.Name, ServesAnnotations: table.Spec.Controller.ServesAnnotations, verdicts: table.Spec.Verdicts}
		in.Stopped, in.Unseen = lookAt(ctx, c, table.Spec.Controller)
		all.List = append(all.List, in)
		return nil
	}))
	return all
}

// lookAt goes by the Lease, or without leader election by the Deployments of its namespace.
func lookAt(ctx context.Context, c client.Reader, controller v1alpha1.TableController) (stopped string, unseen bool) {
	if controller.Lease != "" {
		key, lease := client.ObjectKey{Namespace: controller.Namespace, Name: controller.Lease}, coordinationv1.Lease{}
		if err := c.Get(ctx, key, &lease); client.IgnoreNotFound(err) != nil {
			return "", true
		}
		end := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second)
		if ptr.Deref(lease.Spec.HolderIdentity, "") == "" || end.Before(time.Now()) {
			return "nobody holds its Lease " + key.String(), false
		}
		return "", false
	}

	var list appsv1.DeploymentList
	if c.List(ctx, &list, client.InNamespace(controller.Namespace), client.MatchingLabels{"app.kubernetes.io/name": "cagraft"}) != nil {
		return "", true
	}
	reported := slices.DeleteFunc(list.Items, func(d appsv1.Deployment) bool { return d.Status.ObservedGeneration == 0 })
	if len(reported) == 0 || slices.ContainsFunc(reported, func(d appsv1.Deployment) bool { return d.Status.ReadyReplicas > 0 }) {
		return "", len(reported) == 0
	}
	return "Deployment " + controller.Namespace + "/" + reported[0].Name + " has no ready pod", false
}

// Uninstalled reports whether the cluster is known to have no installation.
func (all All) Uninstalled() bool { return all.Err == nil && len(all.List) == 0 }

// named returns the installation of that name, as a mark has it, or else all.
func (all All) named(name string) []Installation {
	if i := slices.IndexFunc(all.List, func(in Installation) bool { return in.Name == name }); i >= 0 {
		return all.List[i : i+1]
	}
	return all.List
}

// Absence says that no controller runs for an installation, and what to do. It is empty if one does, or may.
func (all All) Absence(name string) string {
	serving := all.named(name)
	switch {
	case all.Uninstalled():
		return "cagraft is not installed, or has never started; check its pods, install it, or put the CAs into the manifests"
	case all.Err != nil, slices.ContainsFunc(serving, func(in Installation) bool { return in.Stopped == "" }):
		return ""
	}
	return serving[0].Problem()
}

// Problem describes a stopped installation, and says what to do.
func (in Installation) Problem() string {
	return fmt.Sprintf("cagraft does not run, since %s. If it has just been restarted or upgraded, try again in a few seconds; otherwise check its pods. "+
		"Only if you have uninstalled cagraft, run 'kubectl delete injectiontable %s'", in.Stopped, in.Name)
}

// Unseen reports whether it is unknown if a controller runs for an installation.
func (all All) Unseen(name string) bool {
	return all.Err != nil || slices.ContainsFunc(all.named(name), func(in Installation) bool { return in.Unseen })
}

// Annotation returns the injection of an annotation, with the verdicts of the controller that serves it.
func (all All) Annotation(reference target.Reference) state.Inferred {
	in := state.InferAnnotation(reference)
	for _, installation := range all.List {
		if servers := installation.verdicts[reference.String()]; servers != nil && installation.Stopped == "" {
			in.Object.Status.Servers, in.Object.Status.ObservedGeneration = servers, in.Object.Generation
		}
	}
	return in
}

// ServeAnnotations reports whether cagraft or cainjector serves cainjector's annotations, or may.
// On a cluster without cagraft, it assumes that cainjector does.
func (all All) ServeAnnotations(ctx context.Context, c client.Reader) bool {
	if len(all.List) == 0 || slices.ContainsFunc(all.List, func(in Installation) bool { return in.ServesAnnotations }) {
		return true
	}
	var list appsv1.DeploymentList
	if c.List(ctx, &list, client.MatchingLabels{"app.kubernetes.io/name": "cainjector"}) != nil {
		return true
	}
	return slices.ContainsFunc(list.Items, func(d appsv1.Deployment) bool { return ptr.Deref(d.Spec.Replicas, 1) > 0 })
}
