package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// token is a client with the permissions of an installation that has every component.
func token(s *kit.Scenario) client.Client {
	s.T.Helper()
	suite.Need(s.T, "least privilege", 30)
	s.Install("self-signed", "configmap-targets", "secret-targets")
	c, err := client.New(s.Account(s.Namespace), client.Options{Scheme: s.Cluster.Scheme(), Mapper: s.Cluster.RESTMapper()})
	s.Expect(err).NotTo(HaveOccurred())
	return c
}

var refusedByThePolicy = And(MatchError(apierrors.IsForbidden, "Forbidden"), MatchError(ContainSubstring("cagraft may")))

// edit is one operation of a JSON patch.
type edit struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// edits returns a change and a removal of each field, and a further field for each map.
func edits(path string, value any, random *rand.Rand) []edit {
	all := []edit{{Op: "remove", Path: path}}
	switch v := value.(type) {
	case map[string]any:
		all = append(all, edit{"add", path + "/further", "AAAA"})
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if key != "managedFields" {
				all = append(all, edits(path+"/"+strings.ReplaceAll(key, "/", "~1"), v[key], random)...)
			}
		}
	case []any:
		for i, item := range v {
			all = append(all, edits(fmt.Sprint(path, "/", i), item, random)...)
		}
	case string:
		others := map[string]string{"Fail": "Ignore", "None": "NoneOnDryRun", "Equivalent": "Exact", "Never": "IfNeeded", "CREATE": "DELETE"}
		all = append(all, edit{"replace", path, cmp.Or(others[v], fmt.Sprintf("%sa%03d", v, random.IntN(1000)))})
	case int64:
		all = append(all, edit{"replace", path, v + 1 + random.Int64N(5)})
	case bool:
		all = append(all, edit{"replace", path, !v})
	}
	return all
}

func TestTheTokenCanChangeNothingElse(t *testing.T) {
	t.Parallel()
	s, random := suite.New(t), rand.New(rand.NewPCG(20, 7))
	c := token(s)
	const metadata, bundles = "annotations: {note: a, cagraft.dev/injected-by: a, reconcile.fluxcd.io/requestedAt: a}", `/caBundle$|~1injected-by$`
	app, data := s.WithBundle(s.CA.PEM()), "data: {ca.crt: AAAA, other: AAAA}\n"
	deployer := func(group, kind string) string {
		s.Deploy(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[1]ss.%[2]s, labels: {app: %[4]s}}, spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]ss},
  versions: [{name: v9, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			strings.ToLower(kind), group, kind, s.Name))
		return fmt.Sprintf("apiVersion: %s/v9\nkind: %s\nmetadata:\n  name: a\n  namespace: %s\nspec: {path: ./a, suspend: false}\n", group, kind, s.Namespace)
	}
	for _, object := range []struct{ manifest, allowed string }{
		{app.Target(target.CRD), bundles},
		{app.Target(target.APIService), bundles},
		{app.Webhooks(target.Validating, "a"), bundles},
		{app.Webhooks(target.Mutating, "a", "b"), bundles},
		{s.KeyTarget(target.ConfigMap, "key") + data, `^/data/ca.crt$`},
		{s.KeyTarget(target.Secret, "key") + data, `^/data/ca.crt$`},
		{s.ConfigMap("unlabelled", "ca.crt", "AAAA"), `^$`},
		{s.Secret("unlabelled", "precious"), `^$`},
		{deployer("kustomize.toolkit.fluxcd.io", "Kustomization"), `~1requestedAt$`},
		{deployer("helm.toolkit.fluxcd.io", "HelmRelease"), `~1requestedAt$`},
	} {
		manifest := kit.WithMetadata(object.manifest, metadata)
		s.Eventually(s.TryDeploy).WithArguments(manifest).Should(Succeed())
		read := func() *unstructured.Unstructured {
			u := s.Parse(manifest)[0]
			s.Expect(s.Cluster.Get(s.Ctx, client.ObjectKeyFromObject(u), u)).To(Succeed())
			return u
		}
		refused, allowed := 0, 0
		for _, e := range append(edits("", read().Object, random)[1:], edit{"add", "/metadata/finalizers", []string{"example.com/hold"}}) {
			body, _ := json.Marshal([]edit{e})
			patch, before, after := client.RawPatch(types.JSONPatchType, body), read(), read()
			// Only what an administrator could store, and would change something, is a case.
			if s.Cluster.Patch(s.Ctx, after, patch, client.DryRunAll) != nil || sameContent(before, after) {
				continue
			}
			err := c.Patch(s.Ctx, before, patch)
			if regexp.MustCompile(object.allowed).MatchString(e.Path) {
				s.Expect(err).NotTo(HaveOccurred(), "%s %s", before.GetKind(), body)
				s.Deploy(manifest)
				allowed++
			} else {
				s.Expect(err).To(refusedByThePolicy, "%s %s", before.GetKind(), body)
				refused++
			}
		}
		t.Logf("%s: %d changes refused, %d allowed", read().GetKind(), refused, allowed)
		s.Expect(refused).To(BeNumerically(">=", 10))
		s.Expect(allowed > 0).To(Equal(object.allowed != `^$`))
	}
}

func sameContent(a, b *unstructured.Unstructured) bool {
	content := func(u *unstructured.Unstructured) map[string]any {
		u = u.DeepCopy()
		u.SetManagedFields(nil)
		u.SetResourceVersion("")
		delete(u.Object, "status")
		return u.Object
	}
	return reflect.DeepEqual(content(a), content(b))
}

func TestTheTokenWritesOnlyTheSecretsOfSelfSigned(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	c, issued := token(s), map[string]string{"cagraft.dev/issued-for": "main", corev1.ServiceAccountNameKey: "cagraft"}
	secret := func(name string, secretType corev1.SecretType, annotations map[string]string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name, Annotations: annotations}, Type: secretType}
	}
	s.Eventually(func() error { return c.Create(s.Ctx, secret("issued", corev1.SecretTypeOpaque, issued)) }).Should(Succeed())
	s.Expect(c.Create(s.Ctx, secret("token", corev1.SecretTypeServiceAccountToken, issued))).To(refusedByThePolicy)
	s.Expect(c.Create(s.Ctx, secret("unmarked", corev1.SecretTypeOpaque, nil))).To(refusedByThePolicy)

	s.Deploy(s.KeyTarget(target.Secret, "labelled"), s.Secret("empty", ""), s.Secret("full", "precious"), kit.WithMetadata(s.Secret("handed", "old"), "annotations: {cagraft.dev/issued-for: main}"))
	for name, outcome := range map[string]OmegaMatcher{"issued": Succeed(), "empty": Succeed(), "handed": Succeed(), "full": refusedByThePolicy, "labelled": refusedByThePolicy} {
		stored := secret(name, "", nil)
		s.Expect(c.Get(s.Ctx, client.ObjectKeyFromObject(stored), stored)).To(Succeed())
		metav1.SetMetaDataAnnotation(&stored.ObjectMeta, "cagraft.dev/issued-for", "main")
		stored.StringData = map[string]string{"tls.crt": "new"}
		s.Expect(c.Update(s.Ctx, stored)).To(outcome, name)
	}
}

func TestThePolicyRefusesNobodyElse(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	suite.Need(t, "least privilege", 30)
	s.Deploy(s.Target(target.Validating))
	for account, role := range map[string]string{"cagraft-admin": "cluster-admin", "cagraft-editor": "edit-webhooks", "other": "cagraft-targets"} {
		if role == "edit-webhooks" {
			role = s.Name
			s.Kubectl("", "create", "clusterrole", role, "--verb=get,patch", "--resource=validatingwebhookconfigurations")
		}
		s.Kubectl("", "create", "clusterrolebinding", s.Name+account, "--clusterrole="+role, "--serviceaccount="+s.Namespace+":"+account)
		s.Eventually(func() (string, error) {
			return s.Cluster.Kubectl(s.Ctx, "", "label", "validatingwebhookconfiguration", s.Name, account+"=yes", "--as=system:serviceaccount:"+s.Namespace+":"+account)
		}).Should(HaveSuffix("labeled"))
	}
}
