//go:build e2e

package e2e

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestCertManagerReaches170ByCommitsAlone(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*kit.Scenario) func(...string) *repo{
		"a Kustomization with force": func(s *kit.Scenario) func(...string) *repo { return newRepo(s, "cert-manager", "force: true").push },
		"a HelmRelease":              func(s *kit.Scenario) func(...string) *repo { return newRelease(s, actions(true, noWait)).publish },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := onEmptyCluster(t, suite.Binary, func(cluster *kit.Cluster) {
				NewWithT(t).Expect(errors.Join(cluster.Install(t.Context()), startFlux(t.Context(), cluster))).To(Succeed())
			})
			s.ServeWebhook().Move(kit.CertificateMoves)
			releases, err := s.CertManagerReleases(s.Ctx, "certificates", "certificaterequests", "issuers", "clusterissuers", "challenges", "orders")
			s.Expect(err).NotTo(HaveOccurred())
			s.UseConversionCheck()
			s.Deploy(s.Source(s.CA.PEM()), s.Injection(), kit.MigrationRole("cert-manager.io"), kit.MigrationRole("acme.cert-manager.io"))
			controller := s.Run()
			commit := start(s)
			commit(releases.Early).awaitReady()
			s.AwaitReady("into 6 targets")
			s.Eventually(s.TryDeploy).WithArguments(s.OldCertificate()).Should(Succeed())
			uid := s.Kubectl("", "get", "crd", kit.CertificateCRD, "-o", "jsonpath={.metadata.uid}")

			deployer := commit(releases.V161).awaitReady()
			old := s.Await("main", v1alpha1.StorageMigratedCondition, v1alpha1.OldStoredVersionReason, "and 5 more CRDs")
			forced := deployer.object().GetKind() == ownership.Kustomization
			s.Expect(strings.HasPrefix(conditions.GetMessage(old, v1alpha1.StorageMigratedCondition), "DATA LOSS")).To(Equal(forced))
			s.AwaitConversionCheck(kit.CertificateCRD, true)
			s.Expect(s.Cluster.VersionsInEtcd(s.Ctx, kit.CertificateCRD)).To(Equal(map[string]int{"v1alpha2": 1}))

			commit(releases.Unconverted).awaitFailure(target.LossyDrop)
			s.Expect(s.Check().Code).To(Equal(1))

			controller.Shutdown()
			s.Run(slices.Concat(kit.MigrationFlags("cert-manager.io"), kit.MigrationFlags("acme.cert-manager.io"))...)
			deployer.awaitReady()
			s.Eventually(func() []check.Finding { return report(s).Findings }).Should(BeEmpty())
			commit(releases.V170).awaitReady()

			s.Expect(s.Kubectl("", "get", "crd", kit.CertificateCRD, "-o", "jsonpath={.metadata.uid}")).To(Equal(uid))
			s.Expect(s.Cluster.VersionsInEtcd(s.Ctx, kit.CertificateCRD)).To(Equal(map[string]int{"v1": 1}))
			s.Expect(s.Kubectl("", "get", "certificate.v1.cert-manager.io", "old", "-o", "jsonpath={.spec.privateKey.size} {.spec.subject.organizations[0]} {.spec.uris[0]}")).
				To(Equal("4096 widgets spiffe://widgets"))
			s.Deploy(s.Certificate("old", "old"))
		})
	}
}

// storeOld commits the release that stores v1, deploys a Widget, and commits the one that stores v2.
func storeOld(s *kit.Scenario, commit func(...string) *repo) *repo {
	s.T.Helper()
	s.ServeWebhook().Move(kit.WidgetMoves)
	commit(s.Release(true, "v2", "v1")).awaitReady()
	s.Overwrite(target.CRD, "cainjector", s.CA.PEM())
	s.Eventually(s.TryDeploy).WithArguments(s.Widget("one")).Should(Succeed())
	s.Deploy(kit.MigrationRole(s.Group()))
	return commit(s.Release(true, "v1", "v2")).awaitReady()
}

func TestAnUpgradeThatDropsAStoredVersionPassesOnceMigrated(t *testing.T) {
	t.Parallel()
	for name, migrate := range map[string]func(*kit.Scenario){
		"by the controller": func(s *kit.Scenario) {
			s.Deploy(s.Source(s.CA.PEM()), s.Injection())
			s.Run(kit.MigrationFlags(s.Group())...)
		},
		"by check": func(s *kit.Scenario) {
			s.Expect(s.Check("--fix", "--migrate-storage", "--migrate-storage-after=1s").Code).To(BeZero())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			git := storeOld(s, newRepo(s, "operator").push)
			git.push(s.Release(false, "v2")).awaitFailure("status.storedVersions")
			s.Expect(s.Check().Code).To(Equal(1))
			s.Expect(report(s).Findings).To(ContainElement(And(
				HaveField("Problem", check.OldStoredVersion), HaveField("State", check.Blocks), HaveField("Message", ContainSubstring("--migrate-storage="+s.Group())))))
			migrate(s)
			git.awaitReady()
			s.Eventually(s.Colour).WithArguments("one").Should(Equal("green"))
		})
	}
}

func TestNoDeployerIsWokenIntoALoss(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	git := storeOld(s, newRepo(s, "operator").push)
	git.push(s.Release(false, "v1", "v2")).awaitFailure(blocked)
	s.Expect(s.Check("--fix").Code).To(Equal(1))

	// The second CA would be written over cainjector's claim.
	s.Deploy(s.Source(kit.PEM(s.CA, testcert.NewCA("next"))), s.Injection())
	controller := s.Run()
	s.AwaitFailure(v1alpha1.ConflictReason, "cagraft leaves that claim")
	s.Expect(git.object().GetAnnotations()).To(BeEmpty())
	git.reconcile().awaitFailure(blocked)

	controller.Shutdown()
	s.Run(kit.MigrationFlags(s.Group())...)
	git.awaitReady()
	s.Eventually(s.Colour).WithArguments("one").Should(Equal("green"))
}

func TestNothingIsRefusedWhereAHelmReleaseWouldUninstall(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.UseConversionCheck()
	release := storeOld(s, newRelease(s, actions(true, noWait)).publish)
	s.Deploy(s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitConversionCheck(s.Ref(target.CRD).Name, true)
	controller.Shutdown()

	release.configure(actions(true, noWait, uninstalls))
	s.Run()
	s.AwaitConversionCheck(s.Ref(target.CRD).Name, false)
	s.Await("main", v1alpha1.StorageMigratedCondition, v1alpha1.OldStoredVersionReason, "DATA LOSS", "uninstalls the release")
	s.Await("main", v1alpha1.OwnershipReleasedCondition, v1alpha1.ReleasedReason)
	uid := s.Live(target.CRD).GetUID()
	release.publish(s.Release(false, "v1", "v2")).awaitReady()
	s.Await("main", v1alpha1.StorageMigratedCondition, v1alpha1.OldStoredVersionReason, "DATA LOSS", "revert it")
	s.Expect(s.Live(target.CRD).GetUID()).To(Equal(uid))
}

func TestObjectsThatAnotherToolHasMigratedAreRepaired(t *testing.T) {
	t.Parallel()
	for kind, start := range map[string]func(*kit.Scenario) func(...string) *repo{
		ownership.Kustomization: func(s *kit.Scenario) func(...string) *repo { return newRepo(s, "users").push },
		ownership.HelmRelease:   func(s *kit.Scenario) func(...string) *repo { return newRelease(s, actions(true, noWait)).publish },
	} {
		t.Run(kind, func(t *testing.T) {
			s := suite.New(t)
			s.ServeWebhook().Move(kit.WidgetMoves)
			app, commit := s.WithBundle(s.CA.PEM()), start(s)
			s.Deploy(app.Release(true, "v2", "v1"), kit.MigrationRole(s.Group()))
			s.StoreWidgets("first")
			commit(s.Widget("one")).awaitReady()
			s.Kubectl("", "label", "widgets.v1."+s.Group(), "one", "seen=yes", "--field-manager=operator")
			s.Deploy(app.Release(true, "v1", "v2"))
			widget := strings.NewReplacer("/v1", "/v2", "{colour: green}", "{paint: {colour: red}}").Replace(s.Widget("one"))
			commit(widget).awaitReady()
			s.Eventually(func() (map[string]int, error) {
				s.Kubectl("", "patch", "widgets.v2."+s.Group(), "first", "one", "--type=merge", "-p", "{}")
				return s.Cluster.VersionsInEtcd(s.Ctx, s.Ref(target.CRD).Name)
			}).Should(Equal(map[string]int{"v2": 2}))
			s.Kubectl("", "patch", "crd", s.Ref(target.CRD).Name, "--subresource=status", "--type=merge", "-p", `{"status": {"storedVersions": ["v2"]}}`)
			s.Deploy(s.Release(false, "v2"))
			s.Eventually(s.Widgets).WithArguments("v2").Should(HaveLen(2))

			deployer := commit(strings.Replace(widget, "red", "blue", 1))
			deployer.awaitFailure(kit.Quoted("request to convert CR to an invalid group/version"))
			s.Expect(report(s).Findings).To(ConsistOf(And(HaveField("State", check.Blocks), HaveField("Message", ContainSubstring("the removed version v1")))))

			if kind == ownership.Kustomization {
				s.Run(kit.MigrationFlags(s.Group())...)
			} else {
				s.Expect(s.Check("--fix", "--migrate-storage").Code).To(BeZero())
			}
			deployer.awaitReady()
			s.Expect(s.Colour("one")).To(Equal("blue"))
		})
	}
}

func TestTheTokenOfAMigrationChangesOnlyManagedFields(t *testing.T) {
	t.Parallel()
	s := onEmptyCluster(t, suite.Binary, func(cluster *kit.Cluster) {
		NewWithT(t).Expect(cluster.Kubectl(t.Context(), "", "apply", "-k", kit.Root("config", "crd"))).NotTo(BeEmpty())
	})
	other := s.Part(1)
	// The new version has a default, which the policy must not take for a change by cagraft.
	// The first CRD's objects get round that by their status, and the second one's by their old version.
	withDefault := func(crd string) string {
		return regexp.MustCompile(`(name: v3, .*)paint: `).ReplaceAllString(crd, "${1}size: {type: integer, default: 1}, paint: ")
	}
	withStatus := strings.NewReplacer("v2, served: true", "v2, served: false", "v3, served: true", "v3, served: true, subresources: {status: {}}").Replace
	plain := s.Part(2)
	s.Deploy(s.Release(false, "v3", "v2"), plain.Release(false, "v3", "v2"), other.Release(false, "v3", "v2"))
	asV2 := strings.NewReplacer("/v1", "/v2", "{colour: green}", "{paint: {colour: green}}").Replace
	s.Eventually(s.TryDeploy).WithArguments(asV2(s.Widget("one")), asV2(plain.Widget("one"))).Should(Succeed())
	s.Deploy(withStatus(withDefault(s.Release(false, "v2", "v3"))), withDefault(plain.Release(false, "v2", "v3")), other.Release(false, "v2", "v3"))
	s.Expect(helmIn(t, s.Cluster, kit.Namespace, "install", "cagraft", chartDir, "--create-namespace",
		"--set=image=example.com/cagraft:v1,crds.install=false,storageMigration.after=1s,storageMigration.groups={"+s.Group()+","+plain.Group()+"}")).NotTo(BeEmpty())
	s.Expect(s.Cluster.AwaitPolicies(s.Ctx)).To(Succeed())

	// kubectl reads a subresource before it patches that.
	s.Kubectl("", "create", "clusterrole", "reader", "--verb=get", "--resource=customresourcedefinitions/status")
	s.Kubectl("", "create", "clusterrolebinding", "reader", "--clusterrole=reader", "--serviceaccount="+kit.Namespace+":cagraft")

	const trim = `--subresource=status -p {"status":{"storedVersions":["v3"]}}`
	for _, patch := range []string{
		"widgets." + s.Group() + ` one -p {"spec":{"paint":{"colour":"red"}}}`,
		"widgets." + s.Group() + ` one -p {"metadata":{"labels":{"a":"b"}}}`,
		"widgets." + s.Group() + ` one -p {"metadata":{"finalizers":["example.com/hold"]}}`,
		"widgets." + s.Group() + ` one -p {"metadata":{"annotations":{"cagraft.dev/injected-by":"a"}}}`,
		"crd " + other.Ref(target.CRD).Name + " " + trim,
		"crd " + s.Ref(target.CRD).Name + ` --subresource=status -p {"status":{"storedVersions":["v3"],"acceptedNames":{"kind":"Other"}}}`,
	} {
		args := strings.Fields("patch --type=merge --as=system:serviceaccount:" + kit.Namespace + ":cagraft -n " + s.Namespace + " " + patch)
		s.Expect(s.Cluster.Kubectl(s.Ctx, "", args...)).Error().To(MatchError(ContainSubstring("cagraft may")), patch)
	}

	runDeployment(s)
	for _, crd := range []string{s.Ref(target.CRD).Name, plain.Ref(target.CRD).Name} {
		s.Eventually(s.Cluster.StoredVersions).WithArguments(s.Ctx, crd).Should(ConsistOf("v3"))
		s.Expect(s.Cluster.VersionsInEtcd(s.Ctx, crd)).To(Equal(map[string]int{"v3": 1}))
	}
}
