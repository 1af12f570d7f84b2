package integration

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/cli/check"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

func clientConfig(fields string) string { return "clientConfig: {" + fields + "}" }

func TestAnExtraKindIsLikeAnyOther(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	webhook, extension := s.ServeWebhook(), s.ExtensionConfig()
	extension.Grant()
	s.Deploy(extension.CRD(""), s.Source(s.CA.PEM()), s.Injection())
	extension.Store("ours", clientConfig(s.ViaService("")))
	extension.Store("foreign", clientConfig("service: {namespace: other, name: widget-webhook}"))
	controller := s.Run(extension.Flag())

	s.Expect(s.AwaitReady("into 1 target").Status.Targets).To(ConsistOf(And(HaveField("Kind", extension.Kind), HaveField("Name", "ours"))))
	s.Expect(extension.Value("ours")).To(Equal(s.CA.PEM()))
	s.Expect(extension.Value("foreign")).To(BeEmpty())
	s.Expect(extension.Field("ours", "metadata.managedFields[*].manager")).To(Equal(kit.Deployer))
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
	s.Expect(s.Cagraft(s.Cluster.Kubeconfig, "", "explain", extension.Flag(), "extensionconfig/ours").Stdout).To(ContainSubstring(v1alpha1.ServersTrustedReason))

	t.Log("an overwrite is repaired, and a bad server is seen")
	webhook.Serve(testcert.SelfSigned(s.DNSName()).TLS())
	s.DeployAs("cainjector", extension.Object("ours", clientConfig("caBundle: Cg==")))
	s.Eventually(extension.Value).WithArguments("ours").Should(Equal(s.CA.PEM()))
	s.RequestReconcile()
	s.AwaitVerified(v1alpha1.UnknownAuthorityReason, "ExtensionConfig/ours")

	t.Log("the access rule holds")
	s.Deploy(s.Injection("targets: [{kind: ExtensionConfig, name: foreign}]"))
	s.AwaitFailure(v1alpha1.AccessDeniedReason, "ExtensionConfig/foreign")

	t.Log("an upgrade drops the slot")
	controller.Shutdown()
	s.Deploy(extension.Object("ours", "settings: {a: b}"))
	s.Expect(extension.Field("ours", "spec")).To(Equal(`{"settings":{"a":"b"}}`))
}

func TestAnExtraKindWithItsURLInTheSpec(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	provider := s.Provider()
	s.ServeWebhook().Serve(s.CA.Issue("127.0.0.1").TLS())
	provider.Grant()
	s.Deploy(provider.CRD(""), s.Source(s.CA.PEM()), s.Injection("targets: [{kind: Provider, name: ratify}]"))
	provider.Store("ratify", s.ViaURL("/verify")+", timeout: 3")
	s.Run(provider.Flag())

	s.Kubectl("", kit.Command(s.AwaitFailure(v1alpha1.AccessDeniedReason).Status.Targets[0].Message)...)

	s.AwaitReady("into 1 target")
	s.Expect(provider.Value("ratify")).To(Equal(s.CA.PEM()))
	s.AwaitVerified(v1alpha1.ServersTrustedReason)
}

func TestCheckFreesAnExtraKind(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	extension := s.ExtensionConfig()
	s.Expect(s.Check(extension.Flag())).To(And(HaveField("Code", 0), HaveField("Stderr", ContainSubstring("does not serve"))))
	s.Expect(s.Cagraft(s.Cluster.Kubeconfig, "", "migrate", extension.Flag()).Stderr).To(ContainSubstring(extension.Resource() + " is not installed"))

	s.Deploy(extension.CRD(""))
	extension.Store("ours", clientConfig(s.ViaService("")))
	_, bundle, _ := strings.Cut(s.WithBundle(s.CA.PEM()).ViaURL(""), ", ")
	s.DeployAs("injector", extension.Object("ours", clientConfig(bundle)))
	upgrade := extension.Object("ours", "settings: {a: b}")
	if since(25) { // the first to check the schema's rule
		s.Expect(s.TryDeploy(upgrade)).To(MatchError(apierrors.IsInvalid, "IsInvalid"))
	}

	s.Expect(findings(s, 1, extension.Flag())).To(ConsistOf(And(HaveField("Kind", extension.Kind), HaveField("Manager", "injector"))))
	s.Expect(findings(s, 0, extension.Flag(), "--fix")).To(inState(check.Fixed, 1))
	s.Expect(extension.Value("ours")).To(Equal(s.CA.PEM()))
	s.Deploy(upgrade)
	s.Expect(extension.Value("ours")).To(BeEmpty())
}

func TestTheCRDOfAnExtraKindComesAndGoes(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	extension := s.ExtensionConfig()
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("targets: [{service: widget-webhook}, {kind: ExtensionConfig, name: ours}]"))
	controller := s.Run(extension.Flag())
	s.AwaitFailure(v1alpha1.TargetNotFoundReason, "its CRD "+extension.Resource()+" is not installed")
	s.AwaitBundle(s.CA.PEM(), target.Validating)

	s.Deploy(extension.CRD(""))
	s.AwaitFailure(v1alpha1.TargetNotFoundReason, "cagraft may not watch it")
	extension.Grant()
	for range 2 {
		s.Deploy(extension.CRD(""))
		extension.Store("ours", clientConfig(s.ViaService("")))
		s.AwaitReady("into 2 targets")
		s.Expect(extension.Value("ours")).To(Equal(s.CA.PEM()))

		s.Delete(extension.CRD(""))
		s.AwaitFailure(v1alpha1.TargetNotFoundReason, "is not installed")
	}
	s.Expect(controller.Probe("/healthz") + controller.Probe("/readyz")).To(Equal("okok"))
}

func TestTheCRDOfAnExtraKindNeedsABundleItself(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.ServeWebhook()
	extension := s.ExtensionConfig()
	extension.Grant()
	s.Deploy(extension.CRD(""))
	extension.Store("ours", clientConfig(s.ViaService("")))
	s.Deploy(extension.CRD(s.Conversion(s.ViaService("/convert"))), s.Target(target.Validating), s.Injection())
	s.Eventually(func() error {
		_, err := s.Cluster.Kubectl(s.Ctx, "", "get", "--raw", "/apis/"+s.Group()+"/v2/extensionconfigs/ours")
		return err
	}).Should(MatchError(ContainSubstring("x509")))
	s.Run(extension.Flag())
	s.AwaitFailure(v1alpha1.SourceNotFoundReason)

	s.Deploy(s.Source(s.CA.PEM()))

	s.AwaitReady("into 3 targets")
	s.Expect(extension.Value("ours")).To(Equal(s.CA.PEM()))
}

func TestAMistakeInTheFlagIsAFailure(t *testing.T) {
	t.Parallel()
	for mistake, says := range map[[2]string]string{
		{"clientConfig", "clientconfig"}: "its schema has no spec.clientconfig.caBundle",
		{"/v2/", "/v3/"}:                 "does not serve v3",
	} {
		s := suite.New(t)
		extension := s.ExtensionConfig()
		extension.Grant()
		s.Deploy(extension.CRD(""), s.Source(s.CA.PEM()), s.Injection("targets: [{kind: ExtensionConfig, service: widget-webhook}]"))
		controller := s.Run(strings.Replace(extension.Flag(), mistake[0], mistake[1], 1))
		s.AwaitFailure(v1alpha1.InjectionFailedReason, says, "correct --extra-kind")
		controller.Shutdown()
	}
}

func TestAKindThatNobodyHasConfigured(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), s.Injection("targets: [{service: widget-webhook}, {kind: Provider, service: widget-webhook}]"))
	s.Run()

	s.AwaitFailure(v1alpha1.TargetNotFoundReason, kit.Quoted("cagraft knows no kind")+" Provider", "--extra-kind")
	s.AwaitBundle(s.CA.PEM(), target.Validating)
}
