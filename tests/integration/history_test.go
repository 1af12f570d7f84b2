package integration

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// historiesPerKind is raised by the build tag long.
var historiesPerKind = 15

// history is a target whose one slot several managers have written at random.
type history struct {
	*kit.Scenario

	kind   *target.Kind
	random *rand.Rand
	steps  []string
	// upgrades are the deployer's manifests without the slot.
	upgrades []string
}

// field is a path within a slot, and the values that it may get.
type field struct {
	path   string
	values []any
}

func (h *history) fields() []field {
	encoded := func(pem string) any { return base64.StdEncoding.EncodeToString([]byte(pem)) }
	config := strings.Join(h.kind.Config, ".")
	fields := []field{
		{config + ".caBundle", []any{encoded(h.CA.PEM()), encoded(testcert.NewCA("other").PEM())}},
		{config + ".service.name", []any{"widget-webhook", "second"}},
		{config + ".service.namespace", []any{h.Namespace, h.Namespace + "-second"}},
		{config + ".service.port", []any{int64(1), int64(2)}},
	}
	path, versions := field{config + ".service.path", []any{"/convert", "/other"}}, []any{[]any{"v1"}, []any{"v1", "v1beta1"}}
	switch h.kind {
	case target.APIService:
		return fields
	case target.CRD:
		return append(fields, path, field{"spec.conversion.strategy", []any{"Webhook"}}, field{"spec.conversion.webhook.conversionReviewVersions", versions})
	}
	return append(fields, path, field{"admissionReviewVersions", versions},
		field{"sideEffects", []any{"None", "NoneOnDryRun"}}, field{"timeoutSeconds", []any{int64(5), int64(10)}})
}

// edit sets some fields of the object's slot, and returns their names.
func (h *history) edit(u *unstructured.Unstructured) (edited []string) {
	slot := u.Object
	if h.kind.List != "" {
		if u.Object[h.kind.List] == nil {
			u.Object[h.kind.List] = []any{map[string]any{"name": kit.Hook("a")}}
		}
		entries, _ := u.Object[h.kind.List].([]any)
		slot, _ = entries[0].(map[string]any)
	}
	oneIn := 1 + h.random.IntN(5)
	for _, f := range h.fields() {
		if path := strings.Split(f.path, "."); h.random.IntN(oneIn) == 0 {
			choice := h.random.IntN(len(f.values))
			h.Expect(unstructured.SetNestedField(slot, f.values[choice], path...)).To(Succeed())
			edited = append(edited, fmt.Sprint(path[len(path)-1], choice))
		}
	}
	return edited
}

func (h *history) pick(options ...string) string { return options[h.random.IntN(len(options))] }

func (h *history) play() {
	manifest := h.Target(h.kind)
	switch h.kind {
	case target.CRD:
		h.upgrades = []string{h.CRD(""), h.CRD("conversion: {strategy: None}")}
	case target.APIService:
		h.upgrades = []string{h.APIService("")}
	default:
		manifest, h.upgrades = h.Webhooks(h.kind, "a"), []string{h.Webhooks(h.kind)}
	}
	if h.pick("marked", "") != "" {
		manifest, h.steps = fromFlux(manifest), []string{"marked"}
	}

	first := h.pick("", "", "", "", "", "", "one", kit.Deployer, "nobody")
	switch first {
	case "":
	case "nobody":
		h.Create(manifest)
		wipe := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"managedFields": [{}]}}`))
		h.did("has no managedFields", h.Cluster.Patch(h.Ctx, h.Live(h.kind), wipe))
	default:
		h.did(first+" creates it", h.Cluster.Create(h.Ctx, h.Parse(manifest)[0], client.FieldOwner(first)))
	}
	h.Deploy(manifest)

	for range h.random.IntN(4) {
		manager, how := h.pick("one", "two", kit.Deployer), h.pick("applies", "updates")
		switch {
		case how == "updates":
			u := h.Live(h.kind)
			u.SetResourceVersion("")
			edited := h.edit(u)
			h.did(fmt.Sprint(manager, " updates ", edited), h.Cluster.Patch(h.Ctx, u, client.Merge, client.FieldOwner(manager)))
		case manager == kit.Deployer:
			h.did("is deployed again", h.TryDeploy(manifest))
		default:
			u := h.kind.New()
			u.SetName(h.Ref(h.kind).Name)
			edited := h.edit(u)
			h.did(fmt.Sprint(manager, " applies ", edited), h.Cluster.Apply(h.Ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner(manager), client.ForceOwnership))
		}
	}
	// A manager that has lost the whole slot no longer deploys it.
	if !slices.ContainsFunc(h.Slots(h.kind)[0].Claims, func(c ownership.Claim) bool { return c.Manager == kit.Deployer && c.Applied() }) {
		h.did("corrects the drift", h.TryDeploy(manifest))
	}
}

// did passes over an apply that would give up a required field.
func (h *history) did(step string, err error) {
	if !apierrors.IsInvalid(err) {
		h.Expect(err).NotTo(HaveOccurred(), step)
		h.steps = append(h.steps, step)
	}
}

// blocked asks the API server whether an upgrade would be rejected, or leave the slot in place.
func (h *history) blocked() bool {
	// No claim is to blame for an APIService's bundle that nobody owns. This is its documented remedy.
	if slot := h.Slots(h.kind)[0]; h.kind == target.APIService && slot.Value() != "" && !slices.ContainsFunc(slot.Claims, func(c ownership.Claim) bool { return c.Bundle }) {
		h.Overwrite(h.kind, "admin", "")
	}
	return slices.ContainsFunc(h.upgrades, h.fails)
}

func (h *history) fails(upgrade string) bool {
	u := h.Parse(upgrade)[0]
	err := h.Cluster.Apply(h.Ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner(kit.Deployer), client.ForceOwnership, client.DryRunAll)
	if apierrors.IsInvalid(err) {
		return true
	}
	h.Expect(err).NotTo(HaveOccurred(), h.String())
	upgraded, err := target.BuiltIn.From(u)
	h.Expect(err).NotTo(HaveOccurred())
	return len(upgraded.Slots) > 0
}

func (h *history) String() string {
	return fmt.Sprintf("%s: %s\n%+v", h.Ref(h.kind), strings.Join(h.steps, "; "), h.Slots(h.kind)[0].Claims)
}

func (h *history) in(findings []check.Finding) bool {
	return slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Problem == check.BlockingClaim && f.Name == h.Ref(h.kind).Name })
}

func TestTheAPIServerAgreesOnWhatBlocks(t *testing.T) {
	t.Parallel()
	const deployer = "--deployer=" + kit.Deployer
	forEachKind(t, func(s *kit.Scenario, kind *target.Kind) {
		histories := make([]*history, historiesPerKind)
		for i := range histories {
			histories[i] = &history{Scenario: s.For(s.Part(i)), kind: kind, random: rand.New(rand.NewPCG(uint64(i), uint64(len(kind.Name))))}
			histories[i].play()
		}

		told, untold, blocked := findings(s, 1, deployer), findings(s, 1), 0
		contents := map[*history]map[string]any{}
		for _, h := range histories {
			want := h.blocked()
			s.Expect(h.in(told)).To(Equal(want), h.String())
			if want {
				blocked++
				s.Expect(h.in(untold)).To(BeTrue(), h.String())
			}
			contents[h] = content(h.Scenario, kind)
		}
		s.T.Logf("%d of %d upgrades are blocked", blocked, len(histories))
		s.Expect(blocked).To(BeNumerically("~", historiesPerKind/2, historiesPerKind*2/5), "both verdicts are to be common")

		s.Expect(findings(s, 0, deployer, "--fix")).NotTo(BeEmpty())
		for _, h := range histories {
			s.Expect(content(h.Scenario, kind)).To(Equal(contents[h]), h.String())
			s.Expect(h.blocked()).To(BeFalse(), h.String())
		}
	})
}
