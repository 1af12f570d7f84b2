//go:build e2e

// Package notifications sends cagraft's events through the real
// notification-controller. 'make test-notifications' provides the program.
package notifications

import (
	"os"
	"strings"
	"testing"

	eventv1 "github.com/fluxcd/pkg/apis/event/v1"
	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

var suite kit.Suite

func TestMain(m *testing.M) { os.Exit(suite.Main(m, nil)) }

func TestAWarningReachesTheProviderOfAnAlert(t *testing.T) {
	s := suite.New(t)
	provider, received := s.ReceiveEvents()
	s.Expect(s.Cluster.InstallFluxCRDs(s.Ctx, "notification-controller")).To(Succeed())
	s.PatchAlertCRD()
	s.Eventually(s.TryDeploy).WithArguments(strings.Replace(s.Alert(), "widget-system", s.Namespace, 1),
		"apiVersion: notification.toolkit.fluxcd.io/v1beta3\nkind: Provider\nmetadata: {name: slack, namespace: "+s.Namespace+"}\n"+
			"spec: {type: generic, address: "+provider+"}").Should(Succeed())
	address := s.FreeAddress()
	controller, err := s.Cluster.StartFlux("notification-controller", "--events-addr="+address, "--receiverAddr="+s.FreeAddress())
	s.Expect(err).NotTo(HaveOccurred())
	s.Eventually(controller.Log).Should(MatchRegexp(`Starting workers.*"alert"`))
	s.Run("--events-addr=http://" + address)

	s.Deploy(s.Target(target.Validating), s.Source(s.CA.PEM()), kit.WithMetadata(s.Injection(), "annotations: {event.toolkit.fluxcd.io/team: widgets}"))
	s.AwaitReady()
	s.Delete(s.Source(""))

	var first eventv1.Event
	s.Eventually(received).Should(Receive(&first), controller.Log)
	s.Expect(first).To(And(HaveField("Reason", v1alpha1.SourceNotFoundReason), HaveField("InvolvedObject.Name", "main"),
		HaveField("Metadata", HaveKeyWithValue("team", "widgets"))), "the Alert takes no info")
}
