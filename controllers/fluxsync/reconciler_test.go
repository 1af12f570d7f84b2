package fluxsync

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testtarget"
)

// release stands in for the API server, to fail as one rarely does.
type release struct {
	client.Client
	ready    string
	patchErr error
	asked    int
}

func (r *release) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	return yaml.Unmarshal([]byte("{kind: HelmRelease, status: {conditions: [{type: Ready, "+r.ready+"}]}}"), into)
}

func (r *release) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	r.asked++
	return r.patchErr
}

func TestWhenADeployerIsAsked(t *testing.T) {
	const rejected = `status: "False", message: 'ValidatingWebhookConfiguration.admissionregistration.k8s.io "%s" is invalid: webhooks[0].sideEffects: Required value'`
	blocked := fmt.Sprintf(rejected, "hooks")
	for name, test := range map[string]struct {
		release release
		waited  time.Duration
		asked   int
		again   bool
	}{
		"it was blocked":               {release{ready: blocked}, settle, 1, false},
		"the claim went just now":      {release{ready: blocked}, 0, 0, true},
		"another target blocks it":     {release{ready: fmt.Sprintf(rejected, "other")}, settle, 0, false},
		"it fails for another cause":   {release{ready: `status: "False", message: timeout`}, settle, 0, false},
		"an attempt is under way":      {release{ready: "status: Unknown"}, settle, 0, true},
		"that attempt has no end":      {release{ready: "status: Unknown"}, patience, 0, false},
		"the request fails for now":    {release{ready: blocked, patchErr: apierrors.NewServiceUnavailable("")}, settle, 1, true},
		"the request will always fail": {release{ready: blocked, patchErr: apierrors.NewBadRequest("")}, settle, 1, false},
	} {
		g, now, hooks := NewWithT(t), clocktesting.NewFakePassiveClock(time.Now()), testtarget.Webhooks("")
		hooks.Labels = map[string]string{"helm.toolkit.fluxcd.io/namespace": "team", "helm.toolkit.fluxcd.io/name": "hooks"}
		r := Reconciler{State: &state.State{Kinds: target.BuiltIn, Store: state.NewStore(now, state.Annotations{})}, Client: &test.release, Clock: now}
		r.note(hooks.Origin(), hooks.Ref())
		now.SetTime(now.Now().Add(test.waited))

		result, err := r.Reconcile(t.Context(), hooks.Origin())
		g.Expect(test.release.asked).To(Equal(test.asked), name)
		g.Expect(err != nil || result.RequeueAfter > 0).To(Equal(test.again), name)
		g.Expect(len(r.freed) > 0).To(Equal(test.again), name)
	}
}

func TestAHarmlessClaimDoesNotHideOneThatBlocksALaterSlot(t *testing.T) {
	g, claims := NewWithT(t), ownership.Owners{Claims: []ownership.Claim{{Manager: "injector", Bundle: true, Blocks: true}}}
	hooks := &target.Target{Kind: target.Validating, Slots: []target.Slot{
		{Kind: target.Validating, Name: "a", Owners: claims}, {Kind: target.Validating, Name: "b", Owners: claims},
	}}
	in := &state.Injection{Ownership: v1alpha1.FieldOwnership{TakeOverFrom: []string{"injector"}}}
	winners := state.Winners{"a": in, "b": in}

	g.Expect(anyEvictionMatters(hooks, winners, func(slot target.Slot) bool { return slot.Name == "a" })).To(BeTrue())
	g.Expect(anyEvictionMatters(hooks, winners, func(target.Slot) bool { return true })).To(BeFalse())
}
