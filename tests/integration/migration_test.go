package integration

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/reviews"
)

func TestAMigrationChangesOnlyManagedFields(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	var names []string
	for i := range 260 { // more than a page
		names = append(names, fmt.Sprint("w", i))
	}
	storeOld(s, names...)
	s.Eventually(s.Colour).WithArguments("w0").Should(Equal("green"))
	read := func() (objects []unstructured.Unstructured, versions sets.Set[string]) {
		list, versions := &unstructured.UnstructuredList{}, sets.New[string]()
		list.SetGroupVersionKind(schema.GroupVersionKind{Group: s.Group(), Version: "v2", Kind: "WidgetList"})
		s.Expect(s.Cluster.List(s.Ctx, list)).To(Succeed())
		for _, u := range list.Items {
			for _, entry := range u.GetManagedFields() {
				versions.Insert(entry.Manager + " " + path.Base(entry.APIVersion))
			}
			u.SetManagedFields(nil)
			u.SetResourceVersion("")
		}
		return list.Items, versions
	}
	before, versions := read()
	s.Expect(versions).To(Equal(sets.New(kit.Deployer + " v1")))
	s.Expect(s.Cluster.VersionsInEtcd(s.Ctx, s.Ref(target.CRD).Name)).To(Equal(map[string]int{"v1": len(names)}))

	s.Deploy(kit.MigrationRole(s.Group()))
	s.Run(kit.MigrationFlags(s.Group())...)
	s.Eventually(s.StoredVersions).Should(ConsistOf("v2"))
	s.Expect(s.Cluster.VersionsInEtcd(s.Ctx, s.Ref(target.CRD).Name)).To(Equal(map[string]int{"v2": len(names)}))
	after, versions := read()
	s.Expect(after).To(Equal(before))
	s.Expect(versions).To(Equal(sets.New(kit.Deployer + " v2")))
	s.Eventually(eventsOnCRD(s)).Should(ContainSubstring("Migrated 260 objects to v2"))
}

func TestAFailedMigrationLeavesTheStoredVersions(t *testing.T) {
	t.Parallel()
	isPatch := func(r kit.Request) bool { return r.Method == http.MethodPatch && strings.Contains(r.Path, "/widgets/") }
	// Each fault returns what mends it.
	for name, test := range map[string]struct {
		fault func(*kit.Scenario, *kit.Webhook) (mend func())
		cause string
	}{
		"a missing permission": {func(s *kit.Scenario, _ *kit.Webhook) func() {
			s.Deploy(strings.Replace(kit.MigrationRole(s.Group()), "[get, list, patch]", "[get, list]", 1))
			return func() { s.Deploy(kit.MigrationRole(s.Group())) }
		}, "grant that permission"},
		"a conversion that fails": {func(s *kit.Scenario, webhook *kit.Webhook) func() {
			webhook.RefusesAll.Store(true)
			s.Deploy(s.Release(true, "v1", "v3", "v2")) // the API server then drops what it has converted
			return func() { webhook.RefusesAll.Store(false) }
		}, kit.Quoted("conversion webhook for")},
		"an admission webhook that refuses": {func(s *kit.Scenario, _ *kit.Webhook) func() {
			freeze := s.Guard(s.WithBundle(s.CA.PEM()).ViaService("/deny"), "", "widgets")
			s.Deploy(freeze)
			s.Eventually(s.Convert).Should(MatchError(ContainSubstring(reviews.Denial)))
			return func() { s.Delete(freeze) }
		}, reviews.Denial},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			webhook := storeOld(s, "converted")
			s.Deploy(s.Source(s.CA.PEM()), s.Injection("targets: [{service: widget-webhook, kind: CustomResourceDefinition}]"), kit.MigrationRole(s.Group()))
			s.Eventually(s.Convert).Should(Succeed())
			mend := test.fault(s, webhook)
			s.Run(kit.MigrationFlags(s.Group())...)
			awaitOldVersion(s, "The migration failed", test.cause)
			s.Eventually(eventsOnCRD(s)).Should(ContainSubstring(v1alpha1.MigrationFailedReason))
			s.Expect(s.StoredVersions()).To(ConsistOf("v1", "v2"))
			mend()
			s.Await("main", v1alpha1.StorageMigratedCondition, v1alpha1.MigratedReason)
		})
	}

	interrupted := func(s *kit.Scenario) (*kit.Controller, *kit.Valve) {
		storeOld(s, "one", "two")
		s.Deploy(kit.MigrationRole(s.Group()))
		valve := kit.NewValve().Shut()
		s.T.Cleanup(valve.Open)
		controller := s.RunWith(valve.OnRequests(func(r kit.Request) bool { return isPatch(r) && strings.HasSuffix(r.Path, "/two") }), kit.MigrationFlags(s.Group())...)
		s.Eventually(s.Cluster.VersionsInEtcd).WithArguments(s.Ctx, s.Ref(target.CRD).Name).Should(Equal(map[string]int{"v1": 1, "v2": 1}))
		return controller, valve
	}
	t.Run("a crash", func(t *testing.T) {
		s := suite.New(t)
		controller, valve := interrupted(s)
		defer valve.Open()
		controller.Kill()
		s.Expect(s.StoredVersions()).To(ConsistOf("v1", "v2"))
		s.Run(kit.MigrationFlags(s.Group())...)
		s.Eventually(s.StoredVersions).Should(ConsistOf("v2"))
		s.Expect(s.Cluster.VersionsInEtcd(s.Ctx, s.Ref(target.CRD).Name)).To(Equal(map[string]int{"v2": 2}))
	})
	t.Run("another storage version", func(t *testing.T) {
		s := suite.New(t)
		_, valve := interrupted(s)
		defer valve.Open()
		s.Deploy(s.Release(true, "v1", "v2", "v3"))
		s.Eventually(eventsOnCRD(s)).Should(ContainSubstring("changed meanwhile"))
		s.Expect(s.StoredVersions()).To(ConsistOf("v1", "v2", "v3"))
		valve.Open()
		s.Eventually(s.StoredVersions).Should(ConsistOf("v3"))
		s.Expect(s.Cluster.VersionsInEtcd(s.Ctx, s.Ref(target.CRD).Name)).To(Equal(map[string]int{"v3": 2}))
	})
}

func TestAnObjectWhoseNamespaceIsGoneIsNotTakenForDeleted(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	name := s.Namespace + "-gone"
	s.Kubectl("", "create", "namespace", name)
	s.Deploy(s.Release(false, "v3", "v2"))
	widget := strings.NewReplacer("/v1", "/v2", "{colour: green}", "{}", "namespace: "+s.Namespace, "namespace: "+name).Replace(s.Widget(name))
	s.Eventually(s.Cluster.Kubectl).WithArguments(s.Ctx, widget, "create", "-f", "-").ShouldNot(BeEmpty())
	s.Deploy(s.Release(false, "v2", "v3"))
	s.Kubectl("", "delete", "namespace", name, "--wait=false")
	s.Kubectl(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "`+name+`"}}`, "replace", "--raw", "/api/v1/namespaces/"+name+"/finalize", "-f", "-")

	s.Eventually(s.Cluster.Kubectl).WithArguments(s.Ctx, "", "get", "namespace", name, "--ignore-not-found").Should(BeEmpty())

	// Older API servers refuse to update such an object, and newer ones allow that.
	s.Check("--fix", "--migrate-storage", "--migrate-storage-after=1s")
	inEtcd, err := s.Cluster.VersionsInEtcd(s.Ctx, s.Ref(target.CRD).Name)
	s.Expect(inEtcd, err).To(HaveLen(1))
	s.Expect(s.StoredVersions()).To(ContainElements(slices.Collect(maps.Keys(inEtcd))))
}

func TestTheFlagsOfAMigrationAreChecked(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	for args, message := range map[string]string{
		"check --migrate-storage":                               "add --fix",
		"check --fix --migrate-storage=typo.example.com":        `no CRD that was checked has the API group "typo.example.com"`,
		"run --migrate-storage=cert-manager.io/v1":              "without a version",
		"run --migrate-storage=a.b --migrate-storage-after=-1s": "0s or more",
	} {
		s.Expect(s.Cagraft(s.Cluster.Kubeconfig, "", strings.Fields(args)...)).To(And(HaveField("Code", 2), HaveField("Stderr", ContainSubstring(message))), args)
	}
}
