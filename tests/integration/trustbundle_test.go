package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func trustBundle(name, signer, labels string, ca testcert.Cert) string {
	return fmt.Sprintf("apiVersion: certificates.k8s.io/v1\nkind: ClusterTrustBundle\nmetadata: {name: %q, labels: {%s}}\nspec: {signerName: %q, trustBundle: %q}",
		name, labels, signer, ca.PEM())
}

func fromTrustBundle(s *kit.Scenario, fields string) string {
	return s.Injection("sources: [{clusterTrustBundle: {" + fields + "}}]")
}

func TestAClusterTrustBundle(t *testing.T) {
	t.Parallel()
	s, second, third := suite.New(t), testcert.NewCA("second"), testcert.NewCA("third")
	s.Deploy(s.Target(target.Validating), fromTrustBundle(s, "name: "+s.Name))
	s.Run()
	if !since(37) {
		s.AwaitFailure(v1alpha1.SourceNotFoundReason, "this cluster does not serve ClusterTrustBundles")
		return
	}

	t.Log("by name")
	s.AwaitFailure(v1alpha1.SourceNotFoundReason, "ClusterTrustBundle "+s.Name+" does not exist")
	for _, ca := range []testcert.Cert{s.CA, second} {
		s.Deploy(trustBundle(s.Name, "", "", ca))
		s.AwaitBundle(ca.PEM(), target.Validating)
	}

	t.Log("by signer")
	signer := "example.com/" + s.Name
	signed := func(name, labels string, ca testcert.Cert) string {
		return trustBundle("example.com:"+s.Name+":"+name, signer, labels, ca)
	}
	s.Deploy(fromTrustBundle(s, "signerName: "+signer))
	s.AwaitFailure(v1alpha1.SourceNotFoundReason, "no ClusterTrustBundle has the signer "+signer)
	s.Deploy(signed("a", "live: 'yes'", s.CA), signed("b", "", third), trustBundle("example.com:other:"+s.Name, "example.com/other", "live: 'yes'", second))
	s.AwaitBundle(kit.PEM(s.CA, third), target.Validating)

	t.Log("and by label")
	s.Deploy(fromTrustBundle(s, "signerName: "+signer+", labelSelector: {matchLabels: {live: 'yes'}}"))
	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.Deploy(signed("b", "live: 'yes'", third))
	s.Delete(signed("a", "", s.CA))
	s.AwaitBundle(third.PEM(), target.Validating)
}

func TestClusterTrustBundlesThatCannotBeReadFailOnlyTheirCAInjection(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		refusal      kit.Interceptor
		reason, says string
	}{
		"no API":        {kit.Refusal(http.StatusNotFound, metav1.StatusReasonNotFound), v1alpha1.SourceNotFoundReason, "from 1.37 on"},
		"no permission": {kit.Refusal(http.StatusForbidden, metav1.StatusReasonForbidden), v1alpha1.AccessDeniedReason, "cannot read ClusterTrustBundle"},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.New(t)
			s.Deploy(s.Target(target.Validating), s.Target(target.Mutating), s.Source(s.CA.PEM()),
				s.Injection("sources: [{clusterTrustBundle: {name: roots}}]", "targets: [{service: widget-webhook, kind: MutatingWebhookConfiguration}]"),
				s.CAInjection("other", "sources: [{secret: {name: ca}}]\ntargets: [{service: widget-webhook, kind: ValidatingWebhookConfiguration}]"))
			hook, _ := kit.Times(1000, func(r kit.Request) bool { return strings.Contains(r.Path, "clustertrustbundles") }, test.refusal)
			s.RunWith(hook)

			s.AwaitFailure(test.reason, test.says)
			s.Await("other", meta.ReadyCondition, meta.SucceededReason)
		})
	}
}
