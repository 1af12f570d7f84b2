package check

import (
	"cmp"
	"context"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
)

// defaultNamespace is cagraft's, unless an installation says otherwise.
const defaultNamespace = "cagraft-system"

// lockoutFindings reports each webhook that waits for a certificate from cagraft, and until then refuses cagraft's own pod.
// object is the target's manifest, or nil.
func (r *run) lockoutFindings(ctx context.Context, t *target.Target, object *unstructured.Unstructured) (findings []Finding) {
	if t.Kind.List == "" {
		return nil
	}
	slots := slices.DeleteFunc(slices.Clone(t.Slots), func(slot target.Slot) bool {
		in := r.cluster.Selecting(t, slot)
		return in == nil || in.SelfSigned == nil
	})
	if len(slots) == 0 {
		return nil
	}
	var err error
	if object == nil {
		object = t.Ref().New()
		err = r.Client.Get(ctx, t.Ref().Object(), object)
	}
	// A mutating webhook has each field of a validating one.
	var configuration admissionregistrationv1.MutatingWebhookConfiguration
	err = cmp.Or(err, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &configuration))
	if err != nil {
		r.note("cannot tell whether %s would refuse cagraft's own pod: %v", t.Ref(), err)
		return nil
	}
	namespace := r.ownNamespace(ctx)
	for _, webhook := range configuration.Webhooks {
		i := slices.IndexFunc(slots, func(slot target.Slot) bool { return slot.Name == webhook.Name })
		if i >= 0 && refusesPods(webhook, namespace) {
			findings = append(findings, finding(t, slots[i], Warning, BlocksCagraft, remark{text: "this webhook rejects cagraft's own pod while the webhook's server is down, and that server needs a certificate " +
				"from cagraft, so neither can start if both are down; exempt the namespace " + namespace[corev1.LabelMetadataName] + " in the webhook's namespaceSelector"}))
		}
	}
	return findings
}

// ownNamespace returns the labels of cagraft's namespace, as far as they can be read.
func (r *run) ownNamespace(ctx context.Context) labels.Set {
	if r.namespaceLabels != nil {
		return r.namespaceLabels
	}
	name := defaultNamespace
	if all := r.cluster.Installations.List; len(all) > 0 {
		name, _, _ = strings.Cut(all[0].Name, ".")
	}
	namespace := &corev1.Namespace{}
	if r.Client != nil {
		_ = r.Client.Get(ctx, client.ObjectKey{Name: name}, namespace) // its name is the label that most selectors use
	}
	r.namespaceLabels = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: name})
	return r.namespaceLabels
}

func refusesPods(webhook admissionregistrationv1.MutatingWebhook, namespace labels.Set) bool {
	selects := func(spec *metav1.LabelSelector, set labels.Set) bool {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(spec, &metav1.LabelSelector{}))
		return err == nil && selector.Matches(set)
	}
	createsPods := func(rule admissionregistrationv1.RuleWithOperations) bool {
		return sets.New(rule.APIGroups...).HasAny("", "*") && sets.New(rule.Resources...).HasAny("pods", "*", "*/*") &&
			sets.New(rule.Operations...).HasAny(admissionregistrationv1.Create, admissionregistrationv1.OperationAll)
	}
	return ptr.Deref(webhook.FailurePolicy, admissionregistrationv1.Fail) == admissionregistrationv1.Fail && slices.ContainsFunc(webhook.Rules, createsPods) &&
		selects(webhook.NamespaceSelector, namespace) && selects(webhook.ObjectSelector, labels.Set{"app.kubernetes.io/name": "cagraft"})
}
