package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func forEachKeyedKind(t *testing.T, test func(*kit.Scenario, *target.Kind, kit.Installation)) {
	t.Helper()
	for _, kind := range target.Keyed {
		t.Run(kind.Name, func(t *testing.T) {
			s := suite.New(t)
			test(s, kind, s.Install(kind.Component(), "no-leader-election"))
		})
	}
}

func withData(kind *target.Kind, key, value string) string {
	return fmt.Sprintf("data: {%s: %q}\n", key, kind.Encode(value))
}

func TestAKeyGetsAllThatASlotDoes(t *testing.T) {
	t.Parallel()
	forEachKeyedKind(t, func(s *kit.Scenario, kind *target.Kind, installation kit.Installation) {
		const private = "no-business-of-cagraft"
		s.ServeWebhook()
		manifests := kit.Docs(s.KeyTarget(kind, "empty"), s.KeyTarget(kind, "shared")+withData(kind, "token", private))
		s.Deploy(manifests, s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("rotation: {overlap: 1h}",
			"targets: [{service: widget-webhook}, {kind: "+kind.Name+", labelSelector: {matchLabels: {app: "+s.Name+"}}}, {name: '*e*'}]"))
		controller := installation.Run("--log-level=trace")
		s.AwaitReady("into 3 targets")
		s.AwaitKey(kind, "empty", s.CA.PEM())
		s.Expect(s.Data(kind, "shared")).To(Equal(map[string]string{"ca.crt": s.CA.PEM(), "token": private}))
		s.AwaitVerified(v1alpha1.ServersTrustedReason, "3 slots")
		s.Expect(s.Kubectl("", "get", kind.Short, "empty", "shared", "--show-managed-fields", "-o", "jsonpath={..manager}")).NotTo(ContainSubstring("cagraft"))
		s.Expect(s.Check("--strict")).To(And(HaveField("Code", 0), HaveField("Stdout", ContainSubstring("Checked 3 targets"))))
		s.Expect(explained(s, kind.Short+"/"+s.Namespace+"/shared").Slots).To(ConsistOf(And(HaveField("Key", "ca.crt"), HaveField("ServedBy", s.Namespace+"/main"))))

		s.T.Log("a new CA takes two requests for each, and the old one stays for the overlap")
		next := testcert.NewCA("next")
		controller.AwaitQuiet()
		s.Deploy(manifests, s.Source(next.PEM()))
		s.AwaitReady("2 certificates")
		s.AwaitKey(kind, "shared", kit.PEM(s.CA, next))
		s.Eventually(controller.Requests).WithArguments(func(r kit.Request) bool { return strings.HasSuffix(r.Path, "/shared") }).Should(HaveLen(2))

		s.T.Log("a wiped key is repaired, and a placeholder is named")
		s.Kubectl("", "patch", kind.Short, "empty", "--type=json", "-p", `[{"op": "remove", "path": "/data"}]`)
		s.AwaitKey(kind, "empty", kit.PEM(s.CA, next))
		s.Eventually(s.Events).Should(ContainElement(HaveSuffix("change to " + kind.Name + "/" + s.Namespace + "/empty")))
		s.Deploy(s.KeyTarget(kind, "empty") + withData(kind, "ca.crt", ""))
		s.Await("main", v1alpha1.ContestedCondition, v1alpha1.PlaceholderReason, "remove the key from the manifest")
		s.AwaitKey(kind, "empty", kit.PEM(s.CA, next))
		s.Expect(controller.Metrics()).To(ContainSubstring(`cagraft_repairs_total{kind="` + kind.Name + `"} 2`))

		shown := fmt.Sprint(controller.Log(), controller.Writes(), s.Events(), s.Get("main"))
		s.Expect(shown).NotTo(Or(ContainSubstring(private), ContainSubstring(kind.Encode(private))))
	})
}

func TestAKeyThatCannotBeWrittenLosesNothing(t *testing.T) {
	t.Parallel()
	forEachKeyedKind(t, func(s *kit.Scenario, kind *target.Kind, installation kit.Installation) {
		const invalid, notFound = v1alpha1.InvalidTargetReason, v1alpha1.TargetNotFoundReason
		plain := s.KeyTarget(kind, "key")
		type refusal struct{ manifest, reason, says string }
		refusals := []refusal{
			{strings.Replace(plain, "cagraft.dev/inject-key", "other", 1), notFound, "lacks the label cagraft.dev/inject-key"},
			{strings.Replace(plain, "inject-key: ca.crt", "inject-key: ''", 1), invalid, "names no valid key"},
			{plain + "immutable: true\n", invalid, "immutable"},
			{plain + withData(kind, "ca.crt", "settings: precious"), invalid, "something other than certificates"},
			{plain + withData(kind, "ca.crt", s.CA.PEM()+s.CA.KeyPEM()), invalid, "something other than certificates"},
			{plain + withData(kind, "large", strings.Repeat("x", 1<<20-100)), v1alpha1.InjectionFailedReason, "give it an object of its own"},
			{plain + "binaryData: {ca.crt: AAAA}\n", invalid, "binaryData"},
		}
		if kind == target.Secret {
			refusals[len(refusals)-1] = refusal{plain + "type: kubernetes.io/basic-auth\nstringData: {password: a}\n", invalid, "the type kubernetes.io/basic-auth"}
		}
		s.Deploy(s.Source(s.CA.PEM()), s.Injection("targets: [{kind: "+kind.Name+", name: key}]"))
		controller := installation.Run()
		for _, r := range refusals {
			s.Deploy(r.manifest)
			s.AwaitFailure(r.reason, kind.Name+"/"+s.Namespace+"/key: ", r.says)
			if r.reason == invalid {
				s.Expect(findings(s, 0)).To(ConsistOf(HaveField("Message", ContainSubstring(r.says))))
			}
			s.Delete(r.manifest)
			s.AwaitFailure(notFound)
		}

		s.Deploy(s.Injection("sources: [{"+strings.Replace(kind.Short, "map", "Map", 1)+": {name: key}}]", "targets: [{kind: "+kind.Name+", name: key}]"))
		s.AwaitFailure(v1alpha1.SourceNotFoundReason)
		s.Deploy(plain + withData(kind, "ca.crt", "# ours\n"+s.CA.PEM()))
		s.AwaitFailure(invalid, "also a source")

		other := target.Keyed[1-slices.Index(target.Keyed, kind)]
		s.Deploy(s.Injection("targets: [{kind: " + other.Name + ", name: key}]"))
		s.AwaitFailure(notFound, "add the component "+other.Component())
		s.Expect(controller.Requests(func(r kit.Request) bool { return r.IsWrite() && strings.HasSuffix(r.Path, "/key") })).To(BeEmpty())
	})
}

func TestAKeyInAnotherNamespaceNeedsAccess(t *testing.T) {
	t.Parallel()
	s, other := suite.New(t), suite.New(t)
	kind, own := target.ConfigMap, testcert.NewCA("own")
	s.Deploy(s.KeyTarget(kind, "key"), other.KeyTarget(kind, "key")+withData(kind, "ca.crt", own.PEM()), s.Source(s.CA.PEM()))
	s.Deploy(s.Injection("targets: [{kind: ConfigMap, namespace: '*', name: key}]", "rotation: {overlap: 1h}"))
	s.Install(kind.Component()).Run()
	obj := s.AwaitReady("into 1 target")
	s.Expect(fmt.Sprint(obj.Status)).NotTo(ContainSubstring(other.Namespace))
	s.Expect(conditions.Has(obj, v1alpha1.VerifiedCondition)).To(BeFalse())

	s.Deploy(s.Injection("targets: [{kind: ConfigMap, namespace: "+other.Namespace+", name: key}]", "rotation: {overlap: 1h}"))
	s.Kubectl("", kit.Command(conditions.GetMessage(s.AwaitFailure(v1alpha1.AccessDeniedReason), meta.ReadyCondition))...)
	other.AwaitKey(kind, "key", kit.PEM(s.CA, own))
}

func TestATenantsKeyCannotSpoilThePlatformsCAInjection(t *testing.T) {
	t.Parallel()
	s, tenant := suite.New(t), suite.New(t)
	kind, live := target.ConfigMap, testcert.NewCA("live")
	var many strings.Builder
	for range v1alpha1.MaxAdopted {
		many.WriteString(testcert.NewCA("one of many").PEM())
	}
	s.Deploy(tenant.KeyTarget(kind, "todo")+withData(kind, "ca.crt", "TODO"), tenant.KeyTarget(kind, "many")+withData(kind, "ca.crt", many.String()),
		tenant.KeyTarget(kind, "full")+withData(kind, "large", strings.Repeat("x", 1<<20-100)))
	s.Deploy(s.Source(s.CA.PEM()), s.Injection(anHour, "targets: [{service: widget-webhook}, {kind: ConfigMap, namespace: '*', labelSelector: {matchLabels: {app: "+tenant.Name+"}}}]"))
	s.Install(kind.Component(), "no-leader-election").Run("--trusted-namespaces=" + s.Namespace)
	obj := s.AwaitReady("into 1 target, skipped 2", "ConfigMap/"+tenant.Namespace+"/full is skipped")
	s.Expect(obj.Status.Bundle.Adopted).To(HaveLen(v1alpha1.MaxAdopted))
	s.Expect(tenant.Data(kind, "todo")).To(HaveKeyWithValue("ca.crt", "TODO"))

	s.Deploy(s.WithBundle(live.PEM()).Target(target.Validating))
	s.AwaitReady("into 2 targets")
	s.AwaitBundle(kit.PEM(s.CA, live), target.Validating)
}

func TestAPastedCAIsHandedOverInTwoCommits(t *testing.T) {
	t.Parallel()
	for name, pasted := range map[string]testcert.Cert{"the source's": {}, "another": testcert.NewCA("pasted")} {
		t.Run(name, func(t *testing.T) {
			s, kind := suite.New(t), target.ConfigMap
			if pasted.Certificate == nil {
				pasted = s.CA
			}
			s.Deploy(s.KeyTarget(kind, "key")+withData(kind, "ca.crt", pasted.PEM()), s.Source(s.CA.PEM()), s.Injection(anHour, "targets: [{kind: ConfigMap, name: key}]"))
			controller := s.Install(kind.Component(), "no-leader-election").Run()
			s.AwaitReady("into 1 target")
			controller.Kill()
			s.Deploy(s.KeyTarget(kind, "key"))
			s.Expect(s.Data(kind, "key")).To(HaveKeyWithValue("ca.crt", kit.PEM(s.CA, pasted)))
		})
	}
}
