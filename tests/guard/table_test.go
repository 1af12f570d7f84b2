package guard

import (
	"cmp"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

// A dry run of a creation shows what the guard gives, and the controller then what it should have given.
func TestTheTableGivesWhatTheControllerWould(t *testing.T) {
	t.Parallel()
	s, tenant, platform := newScenario(t), newScenario(t), newScenario(t)
	label := "labelSelector: {matchLabels: {app: " + s.Name + "}}"
	allows := func(namespaces string) string {
		return "annotations: {cagraft.dev/allowed-namespaces: '" + namespaces + "'}"
	}
	s.Deploy(s.Target(target.Mutating), s.Source(s.CA.PEM()), s.Injection("targets: [{service: widget-webhook, kind: MutatingWebhookConfiguration}]"))
	controller := s.Run("--guard", "--trusted-namespaces="+platform.Namespace)
	s.AwaitGuarded()

	for name, test := range map[string]struct {
		own, tenant, platform, metadata, policy string
		// want is in the first version, and later is what only the controller gives.
		want, later string
	}{
		"by its Service":                     {own: "service: widget-webhook", want: s.CA.PEM()},
		"by a wildcard":                      {own: "name: 'ap*'", want: s.CA.PEM()},
		"by another wildcard":                {own: "name: 'a.p*'"},
		"by a label":                         {own: label, want: s.CA.PEM()},
		"by a label that it lacks":           {own: "labelSelector: {matchExpressions: [{key: app, operator: DoesNotExist}]}"},
		"as another kind":                    {own: "service: widget-webhook, kind: APIService"},
		"by one that is suspended":           {own: "service: widget-webhook", policy: "suspend: true"},
		"by one that yields":                 {own: "service: widget-webhook", policy: "fieldOwnership: {onConflict: Yield}", later: s.CA.PEM()},
		"a tenant names it":                  {tenant: "name: " + s.Name},
		"a tenant selects it":                {tenant: label},
		"a tenant has a Service of its name": {tenant: "service: widget-webhook"},
		"a tenant that is allowed":           {tenant: label, metadata: allows("other, " + tenant.Namespace), want: tenant.CA.PEM()},
		"a tenant where a star is allowed":   {tenant: label, metadata: allows("*")},
		"a trusted namespace":                {platform: "name: " + s.Name, want: platform.CA.PEM()},
		"which beats the Service's":          {own: "service: widget-webhook", platform: label, want: platform.CA.PEM()},
	} {
		t.Log(name)
		var injections []string
		for who, entry := range map[*kit.Scenario]string{s: test.own, tenant: test.tenant, platform: test.platform} {
			if entry != "" {
				entry = strings.Replace(entry+", kind: ValidatingWebhookConfiguration", "APIService, kind: ValidatingWebhookConfiguration", "APIService", 1)
				injections = append(injections, who.CAInjection("other", "sources: [{secret: {name: ca}}]\ntargets: [{"+entry+"}]\n"+test.policy))
				s.Deploy(who.Source(who.CA.PEM()), injections[len(injections)-1])
				s.Eventually(func() int64 { return who.Get("other").Status.ObservedGeneration }).ShouldNot(BeZero())
			}
		}
		controller.AwaitQuiet()
		manifest := kit.WithMetadata(s.Target(target.Validating), test.metadata)
		s.Expect(firstVersion(s, manifest)).To(HaveEach(test.want), name)
		s.Deploy(manifest)
		controller.AwaitQuiet()
		s.Expect(s.Values(target.Validating)).To(HaveEach(cmp.Or(test.later, test.want)), name)
		s.Delete(append(injections, manifest)...)
		controller.AwaitQuiet() // or the next CAInjection could adopt the CA of the deleted target
	}
}

func firstVersion(s *kit.Scenario, manifest string) (values []string) {
	u := s.Parse(manifest)[0]
	s.Expect(s.Cluster.Create(s.Ctx, u, client.DryRunAll)).To(Succeed())
	stored, err := target.BuiltIn.From(u)
	s.Expect(err).NotTo(HaveOccurred())
	for _, slot := range stored.Slots {
		values = append(values, kit.Unpadded(slot.Value()))
	}
	return values
}

func TestHundredsOfRenamedWebhooksAreFilled(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	names := numbered(1200)
	guarded(s, s.Webhooks(target.Validating, names[:600]...)).Kill()
	s.Deploy(s.WithBundle("\n").Webhooks(target.Validating, names[600:]...))
	s.Expect(s.Values(target.Validating)).To(And(HaveLen(600), HaveEach(s.CA.PEM())))
}

func TestGuardedTriesThePolicyThatFills(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	guarded(s, s.Target(target.Validating))
	s.Kubectl("", "delete", "mutatingadmissionpolicybinding", "cagraft-guard-fill")
	restore := sync.OnceFunc(func() { s.Expect(s.Cluster.ChangePolicies(s.Ctx, "apply", policies)).To(Succeed()) })
	t.Cleanup(restore)
	s.Expect(s.Cluster.AwaitPolicies(s.Ctx)).To(Succeed())
	s.Await("main", v1alpha1.GuardedCondition, v1alpha1.PolicyNotInEffectReason, "does not give a new slot its own")
	restore()
	s.AwaitGuarded()
}

func TestTheLeaderRepairsItsTable(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	s.Install().Run("--guard")
	s.AwaitGuarded()
	s.Kubectl("", "patch", "injectiontable", s.Namespace, "--type=json", "-p", `[{"op": "remove", "path": "/spec/rules"}]`)
	s.Eventually(func() []string { return firstVersion(s, s.Target(target.Mutating)) }).MustPassRepeatedly(5).Should(HaveEach(s.CA.PEM()))
}
