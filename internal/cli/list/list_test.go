package list

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

var forbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role"))

// cluster has one ValidatingWebhookConfiguration. The Service "gone" does not exist, and reading any
// other Service or kind of target is forbidden.
type cluster struct {
	client.Client
	webhooks []string
}

func (cluster) Get(_ context.Context, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	if key.Name == "gone" {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return forbidden
}

func (c cluster) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	targets, isTargets := list.(*unstructured.UnstructuredList)
	if !isTargets {
		return nil
	}
	if !strings.HasPrefix(targets.GetKind(), target.Validating.Name) {
		return forbidden
	}
	targets.Items = make([]unstructured.Unstructured, 1)
	manifest := "{kind: ValidatingWebhookConfiguration, metadata: {name: hooks}, webhooks: [" + strings.Join(c.webhooks, ", ") + "]}"
	return yaml.Unmarshal([]byte(manifest), &targets.Items[0])
}

func webhook(name, service, pem string) string {
	return fmt.Sprintf("{name: %s, clientConfig: {service: {namespace: team, name: %s}, caBundle: %q}}", name, service, testtarget.Encode(pem))
}

func options(kinds ...*target.Kind) Options {
	return Options{Filter: diagnosis.Filter{Kinds: kinds, Selector: labels.Everything()}}
}

func rows(r *Report) (rows []string) {
	for _, s := range r.Slots {
		rows = append(rows, s.Slot+" "+s.Reason)
	}
	return rows
}

func TestSlotsThatFailComeFirstAndTheOthersKeepTheirOrder(t *testing.T) {
	good, expired := testcert.NewCA("good").PEM(), testcert.NewCAUntil("old", time.Now().Add(-time.Hour)).PEM()
	c := cluster{webhooks: []string{
		webhook("z", "first", good), webhook("serverless", "gone", good), webhook("empty", "first", ""),
		webhook("a", "second", good+expired), webhook("expired", "second", expired),
	}}

	report, err := List(t.Context(), c, options(target.Validating))

	g := NewWithT(t)
	g.Expect(rows(report), err).To(Equal([]string{"empty MissingBundle", "expired ExpiredBundle", "serverless NoServer", "z NoEvidence", "a NoEvidence"}))
	g.Expect(report.Notes).To(ConsistOf(ContainSubstring("permission to read Services")), "two Services give the note once")
}

func TestTrustingFindsEachSlotThatTrustsTheKeyOfACA(t *testing.T) {
	leaked, other := testcert.NewCA("leaked"), testcert.NewCA("other")
	renewed := leaked.Renewed(func(c *x509.Certificate) { c.NotAfter = c.NotAfter.AddDate(1, 0, 0) })
	c := cluster{webhooks: []string{
		webhook("alone", "hook", leaked.PEM()), webhook("beside", "hook", other.PEM()+leaked.PEM()), webhook("renewed", "hook", renewed.PEM()),
		webhook("namesake", "hook", testcert.NewCA("leaked").PEM()), webhook("other", "hook", other.PEM()), webhook("empty", "hook", ""),
	}}
	o := options(target.Validating)
	o.Trusting, _ = bundle.Trusted(testcert.NewCA("unused").PEM() + leaked.PEM())

	report, err := List(t.Context(), c, o)

	NewWithT(t).Expect(rows(report), err).To(Equal([]string{"alone NoEvidence", "beside NoEvidence", "renewed NoEvidence"}))
}

func TestAKindThatCannotBeListedIsAnErrorUnlessItIsKeyed(t *testing.T) {
	g := NewWithT(t)
	_, err := List(t.Context(), cluster{}, options(target.Mutating))
	g.Expect(err).To(MatchError(HavePrefix("cannot list kind MutatingWebhookConfiguration")))

	report, err := List(t.Context(), cluster{}, options(target.Keyed.Named("Secret")))
	g.Expect(report.Notes, err).To(ConsistOf(HavePrefix("kind Secret was not listed")))
}
