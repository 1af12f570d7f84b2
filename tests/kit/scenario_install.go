package kit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Render builds config/default with components, for that namespace.
func (s *Scenario) Render(namespace string, components ...string) string {
	s.T.Helper()
	paths := make([]string, len(components))
	for i, component := range components {
		paths[i] = "config/components/" + component
	}
	return s.Overlay("namespace: " + namespace + "\nresources: [config/default]\ncomponents: [" + strings.Join(paths, ", ") + "]")
}

// Overlay builds a kustomization that stands beside config.
func (s *Scenario) Overlay(overlay string) string {
	s.T.Helper()
	dir := s.T.TempDir()
	s.Expect(os.CopyFS(filepath.Join(dir, "config"), os.DirFS(Root("config")))).To(gomega.Succeed())
	s.Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(overlay), 0o600)).To(gomega.Succeed())
	return s.Kubectl("", "kustomize", dir)
}

// InstalledPod is the pod of cagraft's Deployment in that namespace.
func (s *Scenario) InstalledPod(namespace string) corev1.PodSpec {
	s.T.Helper()
	var deployment appsv1.Deployment
	s.Expect(s.Cluster.Get(s.Ctx, client.ObjectKey{Namespace: namespace, Name: "cagraft"}, &deployment)).To(gomega.Succeed())
	return deployment.Spec.Template.Spec
}

// Installation is cagraft in the scenario's own namespace, with RBAC of its own.
type Installation struct {
	s *Scenario
	// Args are those of the Deployment, after "run".
	Args []string
}

// Install applies config/default with components.
func (s *Scenario) Install(components ...string) Installation {
	s.T.Helper()
	if s.Cluster.HasLeastPrivilege() && !slices.Contains(components, "guard") {
		components = append(components, "least-privilege")
	}
	// Roles are renamed, so as to leave those of the suite alone.
	for _, u := range s.Parse(strings.ReplaceAll(s.Render(s.Namespace, components...), "name: cagraft-", "name: "+s.Name+"-")) {
		shared := []string{"Namespace", "CustomResourceDefinition", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}
		if !slices.Contains(shared, u.GetKind()) {
			s.Expect(s.Cluster.Create(s.Ctx, u)).To(gomega.Succeed())
		}
	}
	args := s.InstalledPod(s.Namespace).Containers[0].Args
	s.Expect(args[0]).To(gomega.Equal("run"))
	return Installation{s, args[1:]}
}

// Launch starts one replica, with further flags.
func (i Installation) Launch(hook Interceptor, flags ...string) *Controller {
	i.s.T.Helper()
	return i.s.launch(i.s.Namespace, i.s.Account(i.s.Namespace), hook, slices.Concat(i.Args, flags))
}

// Run starts one replica, and waits until it is ready.
func (i Installation) Run(flags ...string) *Controller {
	i.s.T.Helper()
	c := i.Launch(nil, flags...)
	c.AwaitReady()
	return c
}
