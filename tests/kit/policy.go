package kit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
)

// HasPolicies reports whether the API server can run the guard.
func (c *Cluster) HasPolicies() bool { return hasPolicies(c.Version) }

func hasPolicies(v *version.Version) bool { return v.Minor() >= 36 }

// Policies returns the mutating admission policies of a component. Each cluster has the one for least privilege already.
func (c *Cluster) Policies(ctx context.Context, component string) (string, error) {
	all, err := c.Kubectl(ctx, "", "kustomize", Root("config", "components", component))
	validating := func(document string) bool { return strings.Contains(document, "\nkind: ValidatingAdmissionPolicy") }
	return Docs(slices.DeleteFunc(strings.Split(all, "\n---\n"), validating)...), err
}

// InstallGuard returns once the guard's policies act.
func (c *Cluster) InstallGuard(ctx context.Context) error {
	policies, err := c.Policies(ctx, "guard")
	if err != nil {
		return err
	}
	return c.ChangePolicies(ctx, "apply", policies)
}

// ChangePolicies runs kubectl apply or delete, and returns once that has taken effect.
func (c *Cluster) ChangePolicies(ctx context.Context, verb, policies string) error {
	if _, err := c.Kubectl(ctx, policies, verb, "-f", "-"); err != nil {
		return err
	}
	return c.AwaitPolicies(ctx)
}

// AwaitPolicies waits for a further policy to act, since the API server loads
// them in order. It also waits for the schemas that mutations need.
func (c *Cluster) AwaitPolicies(ctx context.Context) error {
	app := App{Name: "last" + strings.ToLower(rand.Text())}
	last := fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    objectSelector: {matchLabels: {app: %[1]s}}
    resourceRules: [{apiGroups: ["*"], apiVersions: [v1], resources: [customresourcedefinitions, apiservices], operations: [CREATE]}]
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/metadata/labels/seen', value: 'yes'}]"}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s}`, app.Name)
	objects, err := ssautils.ReadObjects(strings.NewReader(Docs(app.CRD(""), app.APIService(""))))
	err = errors.Join(err, c.Deploy(ctx, Deployer, last))
	if err != nil {
		return err
	}
	for _, u := range objects {
		err = errors.Join(err, wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			reply := u.DeepCopy()
			return c.Create(ctx, reply, client.DryRunAll) == nil && reply.GetLabels()["seen"] != "", nil
		}))
	}
	_, deleteErr := c.Kubectl(ctx, last, "delete", "-f", "-")
	return errors.Join(err, deleteErr)
}

// UsePolicies installs those of a component until the end of the test.
func (s *Scenario) UsePolicies(component string) {
	s.T.Helper()
	policies, err := s.Cluster.Policies(s.Ctx, component)
	s.Expect(err).NotTo(gomega.HaveOccurred())
	s.Expect(s.Cluster.ChangePolicies(s.Ctx, "apply", policies)).To(gomega.Succeed())
	s.T.Cleanup(func() { s.Expect(s.Cluster.ChangePolicies(s.Ctx, "delete", policies)).To(gomega.Succeed()) })
}

// Placeholders are what charts ship in place of a bundle.
func Placeholders() map[string]string {
	return map[string]string{
		"Cg==": "\n", "empty": "", "a dummy CA": testcert.NewCA("dummy").PEM(),
		"an expired CA": testcert.NewCAUntil("expired", time.Now().Add(-time.Hour)).PEM(),
	}
}

// AwaitGuarded waits until the CAInjection main is Ready, and its slots are guarded.
func (s *Scenario) AwaitGuarded() {
	s.T.Helper()
	s.AwaitReady()
	s.Await("main", v1alpha1.GuardedCondition, v1alpha1.PolicyInEffectReason)
}

// Generations returns that of each of the app's targets.
func (s *Scenario) Generations() []int64 {
	s.T.Helper()
	var generations []int64
	for _, kind := range target.BuiltIn {
		generations = append(generations, s.Live(kind).GetGeneration())
	}
	return generations
}
