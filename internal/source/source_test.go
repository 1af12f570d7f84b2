package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/testcert"
	"cagraft.dev/cagraft/tests/testtarget"
)

// objects serves them by name. The tests on a cluster cover the reading itself.
type objects struct {
	client.Reader
	byName map[string]string
}

func (o objects) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	manifest, exists := o.byName[key.Name]
	switch {
	case key.Name == "forbidden":
		return apierrors.NewForbidden(corev1.Resource("secrets"), key.Name, errors.New("no role"))
	case key.Name == "unreachable":
		return errors.New("connection refused")
	case !exists:
		return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
	}
	return yaml.Unmarshal([]byte(manifest), into)
}

var ca = testcert.NewCA("ca")

func loader() Loader {
	pem := testtarget.Encode(ca.PEM())
	secret := func(annotations, data string) string {
		return fmt.Sprintf("{metadata: {annotations: {%s}}, data: {%s}}", annotations, data)
	}
	certificate := func(secretName string) string {
		return fmt.Sprintf("{kind: Certificate, spec: {secretName: %q}}", secretName)
	}
	return Loader{EnsureWatch: func(context.Context, *kube.Resource) error { return nil }, Client: objects{byName: map[string]string{
		"good":     secret(certificateName+": issued", "ca.crt: "+pem+", tls.crt: "+testtarget.Encode(ca.Issue("hook").PEM())),
		"shared":   secret(AllowInjection+": 'true'", "ca.crt: "+pem),
		"leaf":     secret(certificateName+": acme", "tls.crt: "+pem),
		"text":     secret("", "ca.crt: "+testtarget.Encode("hello")),
		"binary":   "binaryData: {ca.crt: " + pem + "}",
		"issued":   certificate("good"),
		"acme":     certificate("leaf"),
		"pending":  certificate("absent"),
		"thief":    certificate("good"),
		"nameless": certificate(""),
	}}}
}

func injection(t *testing.T, sources string) *v1alpha1.CAInjection {
	t.Helper()
	obj := &v1alpha1.CAInjection{}
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte("{metadata: {namespace: team}, spec: {sources: ["+sources+"]}}"), obj)).To(Succeed())
	return obj
}

func TestEachKindOfSourceGivesTheCA(t *testing.T) {
	for sources, watched := range map[string][]string{
		"{secret: {name: good}}":                              {"good"},
		"{secret: {name: leaf, key: tls.crt}}":                {"leaf"},
		"{configMap: {name: binary}}":                         {"binary"},
		"{certificate: {name: issued}}":                       {"issued", "good"},
		"{secret: {name: good}}, {configMap: {name: binary}}": {"good", "binary"},
		fmt.Sprintf("{inline: %q}", ca.PEM()):                 nil,
	} {
		var names []string
		loaded, err := loader().Load(t.Context(), injection(t, sources), time.Now(), func(ref kube.Ref) { names = append(names, ref.Name) })
		NewWithT(t).Expect(loaded.Bundle.PEM(), err).To(Equal(ca.PEM()), sources)
		NewWithT(t).Expect(slices.Compact(names)).To(Equal(watched), sources)
	}
}

func TestEachFailureNamesItsCause(t *testing.T) {
	const notFound, invalid = v1alpha1.SourceNotFoundReason, v1alpha1.InvalidBundleReason
	for _, test := range []struct {
		sources, message string
		want             Error
	}{
		{"{secret: {name: absent}}", "does not exist in namespace team", Error{Reason: notFound}},
		{"{secret: {name: good}}, {secret: {name: absent}}", "absent does not exist", Error{Reason: notFound}},
		{"{secret: {name: leaf}}", "has no key ca.crt (its keys: tls.crt)", Error{Reason: invalid}},
		{"{secret: {name: text}}", "text (key ca.crt)", Error{Reason: invalid}},
		{"{secret: {name: forbidden}}", "grant cagraft that permission", Error{Reason: v1alpha1.AccessDeniedReason, Unread: true}},
		{"{secret: {name: unreachable}}", "connection refused", Error{Reason: v1alpha1.InjectionFailedReason, Unread: true}},
		{"{secret: {name: absent}}, {inline: hello}", "spec.sources[1].inline", Error{Reason: invalid, Permanent: true}},
		{"{certificate: {name: pending}}", "is not issued yet", Error{Reason: notFound}},
		{"{certificate: {name: nameless}}", "has no valid spec.secretName", Error{Reason: notFound}},
		{"{certificate: {name: thief}}", "was not issued for", Error{Reason: invalid}},
		{"{certificate: {name: acme}}", "{name: leaf, key: tls.crt}", Error{Reason: invalid}},
	} {
		g := NewWithT(t)
		loaded, err := loader().Load(t.Context(), injection(t, test.sources), time.Now(), func(kube.Ref) {})
		g.Expect(err).To(MatchError(ContainSubstring(test.message)), test.sources)
		g.Expect(loaded.Bundle.Empty()).To(BeTrue(), test.sources)

		got, _ := errors.AsType[*Error](err)
		test.want.Err = got.Err
		g.Expect(*got).To(Equal(test.want), test.sources)
	}
}

func TestAnAnnotationGetsOnlyASecretThatAllowsIt(t *testing.T) {
	for value, reason := range map[string]string{
		"team/shared": "", "team/good": v1alpha1.AccessDeniedReason, "team/absent": v1alpha1.SourceNotFoundReason, "shared": v1alpha1.InvalidSpecReason,
	} {
		loaded, err := loader().LoadReference(t.Context(), target.ParseReference(target.InjectFromSecret+"="+value), time.Now(), func(kube.Ref) {})
		NewWithT(t).Expect(reasonOf(err)).To(Equal(reason), value)
		NewWithT(t).Expect(loaded.Bundle.Empty()).To(Equal(reason != ""), value)
	}
}
