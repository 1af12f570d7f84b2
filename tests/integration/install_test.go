package integration

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func TestThePodMeetsTheRestrictedLevel(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: kit.Namespace, Name: "cagraft"}, Spec: s.InstalledPod(kit.Namespace)}
	s.Expect(s.Cluster.Create(s.Ctx, pod.DeepCopy(), client.DryRunAll)).To(Succeed())

	if since(23) { // the first to enforce the levels
		pod.Spec.Containers[0].SecurityContext = nil
		s.Expect(s.Cluster.Create(s.Ctx, pod, client.DryRunAll)).To(MatchError(ContainSubstring(`PodSecurity "restricted`)))
	}
}

func TestAServerSideApplyFollowsAClientSideInstall(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	deployment := s.Kubectl("", "kustomize", kit.Root("config", "manager"))
	s.Kubectl(deployment, "apply", "-f", "-")

	s.Expect(s.Kubectl(deployment, "apply", "--server-side", "-f", "-")).To(ContainSubstring("serverside-applied"))
}

func TestTheRoleCannotMakeOrRemoveTargets(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	allowed := func(verb, group, resource string) bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + kit.Namespace + ":cagraft",
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource},
		}}
		s.Expect(s.Cluster.Create(s.Ctx, review)).To(Succeed())
		return review.Status.Allowed
	}
	for _, verb := range []string{"create", "update", "patch", "delete", "deletecollection"} {
		for _, kind := range target.BuiltIn {
			s.Expect(allowed(verb, kind.Resource.Group, kind.Resource.Resource)).To(Equal(verb == "patch"), verb+" "+kind.Name)
		}
		s.Expect(allowed(verb, "", "secrets")).To(BeFalse(), verb)
		s.Expect(allowed(verb, "cagraft.dev", "cainjections")).To(BeFalse(), verb)
	}

	var editor rbacv1.ClusterRole
	s.Expect(s.Cluster.Get(s.Ctx, client.ObjectKey{Name: "cagraft-editor"}, &editor)).To(Succeed())
	s.Expect(editor.Labels).NotTo(HaveKey(ContainSubstring("aggregate-to")))
}

func TestTheSamplesTurnReady(t *testing.T) {
	t.Parallel()
	samples, err := filepath.Glob(kit.Root("config", "samples", "*.yaml"))
	NewWithT(t).Expect(samples, err).NotTo(BeEmpty())
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			s := suite.New(t)
			s.Deploy(s.Targets(), s.Secret("webhook-tls", s.CA.PEM()), s.ConfigMap("roots", "ca.pem", s.CA.PEM()))
			s.Run()

			s.Kubectl("", "apply", "-f", sample)

			s.Await("widgets", meta.ReadyCondition, meta.SucceededReason)
			s.AwaitBundle(s.CA.PEM(), target.CRD)
		})
	}
}

func TestStartUpNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	t.Run("the CRD", func(t *testing.T) {
		s := suite.New(t)
		controller := s.Launch(s.Account(kit.Namespace), func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
			if strings.HasPrefix(r.Path, "/apis/cagraft.dev/") {
				http.Error(w, "404 page not found", http.StatusNotFound) // as for any unknown group
				return
			}
			forward(w)
		})
		s.Expect(controller.ExitCode()).To(Equal(2))
		s.Expect(controller.Log()).To(ContainSubstring(kit.Quoted("the CRD cainjections.cagraft.dev is not installed")))
	})
	t.Run("permissions", func(t *testing.T) {
		s := suite.New(t)
		s.Kubectl("", "create", "serviceaccount", "cagraft")
		s.Kubectl("", "create", "clusterrole", s.Name, "--verb=list", "--resource=secrets")
		s.Kubectl("", "create", "clusterrolebinding", s.Name, "--clusterrole="+s.Name, "--serviceaccount="+s.Namespace+":cagraft")
		controller := s.Launch(s.Account(s.Namespace), nil)
		s.Expect(controller.ExitCode()).To(Equal(2))
		s.Expect(controller.Log()).To(And(ContainSubstring(kit.Quoted("cagraft lacks a permission")),
			ContainSubstring(`cannot watch resource "secrets"`), ContainSubstring(`cannot list resource "apiservices"`),
			ContainSubstring(`cannot list resource "services"`), ContainSubstring(`cannot list resource "endpointslices"`)))
	})
}
