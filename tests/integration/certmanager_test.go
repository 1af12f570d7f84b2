package integration

import (
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

// certificateCRD is enough of cert-manager's. The end-to-end tests use the real one.
func certificateCRD() string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: certificates.cert-manager.io}
spec:
  group: cert-manager.io
  scope: Namespaced
  names: {kind: Certificate, plural: certificates}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`
}

func installCertManager(s *kit.Scenario) {
	s.Deploy(certificateCRD())
	s.T.Cleanup(func() { s.Delete(certificateCRD()) })
	s.Eventually(s.TryDeploy).WithArguments(s.Certificate("probe", "probe")).Should(Succeed())
}

const fromCertificate = "sources: [{certificate: {name: serving}}]"

func TestTheCertificateSource(t *testing.T) {
	t.Parallel()
	s, next := suite.New(t), testcert.NewCA("next")
	s.Deploy(s.Target(target.Validating), s.Injection(fromCertificate))
	s.Run()
	s.AwaitFailure(v1alpha1.SourceNotFoundReason, "install cert-manager")

	installCertManager(s)
	s.AwaitFailure(v1alpha1.SourceNotFoundReason, "Certificate serving does not exist")
	s.Deploy(s.Certificate("serving", "first"))
	s.AwaitFailure(v1alpha1.SourceNotFoundReason, "Secret first of Certificate serving is not issued yet")
	s.Deploy(s.IssuedSecret("first", "another", s.CA.PEM()))
	s.AwaitFailure(v1alpha1.InvalidBundleReason, "was not issued for Certificate serving")
	s.Deploy(s.IssuedSecret("first", "serving", ""))
	s.AwaitFailure(v1alpha1.InvalidBundleReason, "gives no ca.crt", "secret: {name: first, key: tls.crt}")
	s.Expect(s.Values(target.Validating)).To(HaveEach(""))

	s.Deploy(s.IssuedSecret("first", "serving", s.CA.PEM()), s.IssuedSecret("second", "serving", next.PEM()))
	s.AwaitBundle(s.CA.PEM(), target.Validating)
	s.Deploy(s.Certificate("serving", "second"))
	s.AwaitBundle(next.PEM(), target.Validating)

	t.Log("cert-manager goes, and comes back")
	s.Delete(certificateCRD())
	s.AwaitFailure(v1alpha1.SourceNotFoundReason, "install cert-manager")
	s.Deploy(certificateCRD())
	s.Eventually(s.TryDeploy).WithArguments(s.Certificate("serving", "first")).Should(Succeed())
	s.AwaitBundle(s.CA.PEM(), target.Validating)
}

func TestCertificatesThatCannotBeListedHoldUpNothing(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	installCertManager(s)
	s.Deploy(s.Target(target.Validating), s.Target(target.Mutating), s.Source(s.CA.PEM()),
		s.Certificate("serving", "issued"), s.IssuedSecret("issued", "serving", s.CA.PEM()),
		s.Injection(fromCertificate, "targets: [{service: widget-webhook, kind: MutatingWebhookConfiguration}]"),
		s.CAInjection("plain", "sources: [{secret: {name: ca}}]\ntargets: [{service: widget-webhook, kind: ValidatingWebhookConfiguration}]"))
	valve := kit.NewValve().Shut()
	defer valve.Open()
	s.RunWith(valve.OnRequests(func(r kit.Request) bool { return strings.HasPrefix(r.Path, "/apis/cert-manager.io/") }), "--concurrent=1")

	s.Await("plain", meta.ReadyCondition, meta.SucceededReason)
	s.AwaitFailure(v1alpha1.InjectionFailedReason, "does not answer a list")

	valve.Open()
	s.AwaitReady()
}

func annotated(s *kit.Scenario, annotations string) string {
	var manifests []string
	for _, kind := range target.BuiltIn {
		manifests = append(manifests, kit.WithMetadata(s.Target(kind), "annotations: {"+annotations+"}"))
	}
	return kit.Docs(manifests...)
}

func TestAnnotationsAreIgnoredByDefault(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(annotated(s, target.InjectFromSecret+": "+s.Namespace+"/ca"), s.SharedSecret("ca", s.CA.PEM()))
	controller := s.Run()
	s.Consistently(controller.TargetWrites).Should(BeEmpty())
	controller.Shutdown()

	s.Run("--cert-manager-annotations")
	s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
}

func TestAnnotationsInTheirOrderOfPrecedence(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	installCertManager(s)
	issued, old := testcert.NewCA("issued"), testcert.NewCA("old")
	secret, certificate, apiServer := target.InjectFromSecret+": "+s.Namespace+"/ca, ", target.InjectFromCertificate+": "+s.Namespace+"/serving, ", target.InjectFromAPIServer+`: "true"`
	s.Deploy(annotated(s, secret+certificate+apiServer), s.SharedSecret("ca", s.CA.PEM()),
		s.Certificate("serving", "issued"), s.IssuedSecret("issued", "serving", issued.PEM()))
	s.DeployAs(kit.Cainjector, s.Injected(target.Validating, old.PEM()))
	controller := s.Install("cert-manager-annotations").Run()

	s.AwaitBundle(kit.PEM(s.CA, old), target.Validating)
	s.AwaitBundle(s.CA.PEM(), target.CRD, target.Mutating, target.APIService)
	s.Eventually(s.Managers).WithArguments(target.Validating).ShouldNot(ContainElement(kit.Cainjector))

	s.Deploy(annotated(s, certificate+apiServer))
	s.AwaitBundle(kit.PEM(s.CA, issued), target.CRD)
	s.Deploy(annotated(s, apiServer))
	s.Eventually(s.Values).WithArguments(target.CRD).Should(HaveEach(ContainSubstring(string(controller.Config.CAData))))
	s.Eventually(controller.Metrics).Should(And(
		ContainSubstring(`cagraft_annotated_targets{annotation="cert-manager.io/inject-apiserver-ca=true",state="Injected"} 4`),
		Not(ContainSubstring("inject-ca-from"))))

	controller.Shutdown()
	s.Deploy(s.CRD(""), s.Webhooks(target.Validating))
}

func TestAnAnnotationsCAGetsAnOverlapAcrossARestart(t *testing.T) {
	t.Parallel()
	s, next := suite.New(t), testcert.NewCA("next")
	s.Deploy(annotated(s, target.InjectFromSecret+": "+s.Namespace+"/ca"), s.SharedSecret("ca", s.CA.PEM()))
	controller := s.Run("--cert-manager-annotations")
	s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
	s.Deploy(s.SharedSecret("ca", next.PEM()))
	s.AwaitBundle(kit.PEM(s.CA, next), target.BuiltIn...)
	s.Delete(s.Targets())
	s.Eventually(controller.Metrics).ShouldNot(ContainSubstring("cagraft_annotated_targets{"))
	s.Deploy(annotated(s, target.InjectFromSecret+": "+s.Namespace+"/ca"))
	s.AwaitBundle(kit.PEM(s.CA, next), target.BuiltIn...)
	s.Eventually(func() string { return s.Kubectl("", "get", "injectiontables", "-o", "json") }).Should(ContainSubstring("gave no answer"))
	controller.AwaitQuiet()
	controller.Shutdown()

	controller = s.Run("--cert-manager-annotations")
	s.Eventually(controller.Metrics).Should(ContainSubstring(`/ca",state="Injected"} 4`))
	s.Consistently(controller.Writes).Should(BeEmpty())
}

func TestProblemsOfAnAnnotationAreEventsOnTheTarget(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	deploy := func(value string) {
		s.Deploy(kit.WithMetadata(s.Target(target.Validating), "annotations: {"+target.InjectFromSecret+": "+value+"}"))
	}
	events := func() string {
		return s.Kubectl("", "-n", "default", "get", "events", "--field-selector=involvedObject.name="+s.Name)
	}
	s.Deploy(s.Source(s.CA.PEM()))
	controller := s.Run("--cert-manager-annotations")

	deploy("no-namespace")
	s.Eventually(events).Should(ContainSubstring("set it to namespace/name"))
	deploy(s.Namespace + "/ca")
	s.Eventually(events).Should(MatchRegexp(`Warning +AccessDenied +validatingwebhookconfiguration/%s .*allow-direct-injection: "true"`, s.Name))
	s.Expect(controller.Metrics()).To(ContainSubstring(`/ca",state="Failed"} 1`))
	s.Expect(controller.TargetWrites()).To(BeEmpty())

	s.Deploy(s.SharedSecret("ca", s.CA.PEM()))
	s.AwaitBundle(s.CA.PEM(), target.Validating)
}

func TestACAInjectionBeatsAnAnnotation(t *testing.T) {
	t.Parallel()
	s, theirs := suite.New(t), testcert.NewCA("theirs")
	s.Deploy(annotated(s, target.InjectFromSecret+": "+s.Namespace+"/theirs"), s.SharedSecret("theirs", theirs.PEM()))
	controller := s.Run("--cert-manager-annotations")
	s.AwaitBundle(theirs.PEM(), target.Validating)

	s.Deploy(s.Source(s.CA.PEM()), s.Injection("targets: [{service: widget-webhook, webhooks: ["+kit.Hook("b")+"]}]"))

	s.AwaitReady()
	s.Consistently(s.Values).WithArguments(target.Validating).Should(Equal([]string{theirs.PEM(), s.CA.PEM(), theirs.PEM()}))
	byAnnotation := HaveField("ServedBy", And(HavePrefix(target.InjectFromSecret), HaveSuffix("/theirs")))
	s.Expect(explained(s, "validating/"+s.Name).Slots).To(ConsistOf(byAnnotation, HaveField("ServedBy", s.Namespace+"/main"), byAnnotation))

	t.Log("an annotation that has lost all its slots costs nothing")
	s.Deploy(s.Injection())
	s.AwaitReady("into 4 targets")
	controller.AwaitQuiet()
	isNoProbe := func(r kit.Request) bool { return !strings.Contains(r.Path, "/services/") }
	s.Consistently(controller.Requests).WithArguments(isNoProbe).Should(BeEmpty())
}

func TestMigrateFromACluster(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	closed := s.Part(1)
	s.Deploy(annotated(s, target.InjectFromSecret+": "+s.Namespace+"/ca"), s.SharedSecret("ca", s.CA.PEM()), s.Secret("closed", s.CA.PEM()),
		kit.WithMetadata(closed.Target(target.Validating), "annotations: {"+target.InjectFromSecret+": "+s.Namespace+"/closed}"))
	proxy, kubeconfig := s.Proxied(s.Cluster.Config)

	result := s.Cagraft(kubeconfig, "", "migrate")

	s.Expect(result.Code).To(Equal(1), result.Stderr)
	s.Expect(result.Stderr).To(MatchRegexp("Not converted:\n.*%s.*allow-direct-injection", closed.Name))
	s.Expect(proxy.Requests(kit.Request.IsWrite)).To(BeEmpty())
	s.Expect(s.Cagraft("", s.Kubectl("", "get", "crd,apiservice,mutatingwebhookconfiguration,validatingwebhookconfiguration,secret,service", "-o", "json"),
		"migrate", "-f", "-")).To(Equal(result), "a dump of the cluster gives the same")

	s.Kubectl(result.Stdout, "apply", "-f", "-")
	s.Run()
	s.Await("ca", meta.ReadyCondition, meta.SucceededReason, "into 4 targets")
}
