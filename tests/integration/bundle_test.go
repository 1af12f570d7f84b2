package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func TestNoPrivateKeyLeavesASource(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	key := s.CA.KeyPEM()
	keyLine := strings.Split(key, "\n")[1]
	s.Deploy(s.Target(target.Validating), s.Source(key+s.CA.PEM()), s.Injection())
	controller := s.Run("--log-level=trace")

	s.AwaitReady("private key")
	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.Eventually(s.Events).Should(ContainElement(And(HavePrefix("Warning BundleWarning"), ContainSubstring("Secret ca"))))

	for value, cause := range map[string]string{
		key: "no certificate",
		strings.ReplaceAll(key, "PRIVATE KEY", "CERTIFICATE"): "no well-formed X.509",
	} {
		s.Deploy(s.Source(value))
		s.AwaitFailure(v1alpha1.InvalidBundleReason, cause)
	}
	written, err := json.Marshal(controller.Writes())
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(string(written) + controller.Log()).NotTo(ContainSubstring(keyLine))
}

func manyCAs(size int) string {
	var all strings.Builder
	for i := 0; all.Len() < size; i++ {
		all.WriteString(testcert.NewCA(fmt.Sprint(i)).PEM())
	}
	return all.String()
}

func TestTheLastGoodBundleOutlivesItsSource(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitReady()

	for _, bad := range []struct{ value, cause string }{
		{"", "it is empty"},
		{"hello", "text without a certificate"},
		{s.CA.PEM() + s.CA.PEM()[:200], "cut short"},
		{testcert.NewCAUntil("old", time.Now().Add(-time.Hour)).PEM(), "no source has a valid certificate"},
	} {
		s.Deploy(s.Source(bad.value))
		s.AwaitFailure(v1alpha1.InvalidBundleReason, "Secret ca", bad.cause, "last good bundle")
	}
	s.Deploy(s.Source(manyCAs(257 << 10)))
	s.AwaitFailure(v1alpha1.InvalidBundleReason, "the limit is 256 KiB", "last good bundle")
	s.Deploy(s.Injection("sources: [{secret: {name: ca, key: tls.crt}}]"))
	s.AwaitFailure(v1alpha1.InvalidBundleReason, "no key tls.crt", "its keys: ca.crt")
	s.Expect(controller.TargetWrites()).To(HaveLen(2), "only the first injection")

	t.Log("after a restart, a wiped slot and a new target get it from the status")
	controller.Shutdown()
	s.Delete(s.Source(""))
	s.Overwrite(target.Validating, "someone", "")
	s.Deploy(s.Target(target.CRD))
	s.Run()
	s.AwaitBundle(s.CA.PEM(), target.Validating, target.CRD)
	s.Expect(s.AwaitFailure(v1alpha1.SourceNotFoundReason).Status.Bundle.PEM).To(Equal(s.CA.PEM()))
}

func TestATargetThatWouldBeTooLargeFailsAlone(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	padded := strings.Replace(s.Target(target.CRD), "{type: object,", "{description: "+strings.Repeat("x", 1400<<10)+", type: object,", 1)
	s.Deploy(s.Webhooks(target.Validating, "a", "b", "c", "d", "e", "f", "g", "h"), s.Webhooks(target.Mutating, "a"), padded,
		s.Source(manyCAs(200<<10)), s.Injection())
	s.Run()

	obj := s.AwaitFailure(v1alpha1.InjectionFailedReason, "1 more failed target")
	s.Expect(obj.Status.Targets).To(HaveExactElements(
		And(HaveField("Kind", target.CRD.Name), HaveField("Message", ContainSubstring("size limit"))),
		And(HaveField("Kind", target.Validating.Name), HaveField("Message", ContainSubstring("size limit"))),
		And(HaveField("Kind", target.Mutating.Name), HaveField("State", v1alpha1.TargetInjected))))
	s.Expect(s.Managers(target.CRD)).To(ContainElement(kit.Deployer))
}

func TestASourceThatCannotBeRead(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	newer := testcert.NewCA("newer").PEM()
	s.Deploy(s.Target(target.Validating), s.Target(target.Mutating), s.Source(s.CA.PEM()), s.Injection())
	controller := s.Run()
	s.AwaitReady()
	controller.Intercept(func(w http.ResponseWriter, r kit.Request, forward func(http.ResponseWriter)) {
		if strings.HasSuffix(r.Path, "/secrets/ca") {
			kit.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
		} else {
			forward(w)
		}
	})

	s.Overwrite(target.Mutating, "another-replica", newer)
	s.Overwrite(target.Validating, "someone", "\n")

	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.AwaitFailure(v1alpha1.AccessDeniedReason, "cannot read Secret ca")
	s.Eventually(func() []v1alpha1.TargetStatus { return s.Get("main").Status.Targets }).Should(HaveExactElements(
		HaveField("Message", ContainSubstring("other certificates")), HaveField("State", v1alpha1.TargetInjected)))
	s.Expect(s.Values(target.Mutating)).To(HaveEach(newer))

	controller.Intercept(nil)
	s.AwaitBundle(s.CA.PEM(), target.Mutating)
}
