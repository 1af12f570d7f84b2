//go:build long

// Package size holds the budget of a target against the limits of a real API server and etcd.
package size

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

var suite kit.Suite

func TestMain(m *testing.M) { os.Exit(suite.Main(m, nil)) }

// rsaSize is that of a CA with an RSA key of 2,048 bits.
const rsaSize = 1100

func newScenario(t *testing.T) *kit.Scenario {
	t.Helper()
	s := suite.New(t)
	s.SetDefaultEventuallyTimeout(time.Minute)
	s.SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	s.CA = testcert.NewCAOfSize("first", rsaSize)
	return s
}

// configuration has so many webhooks with long names and paths, of which only the first is ever called.
func configuration(app kit.App, webhooks int) string {
	var manifest strings.Builder
	manifest.WriteString(app.Webhooks(target.Validating, "called"))
	for i := 1; i < webhooks; i++ {
		name := fmt.Sprintf("validate-a-kind-with-a-long-name-%04d.of-a-cloud-provider", i)
		idle := app.Part(1)
		manifest.WriteString(idle.Webhook(name, app.ViaService("/validate-"+strings.ReplaceAll(name, ".", "-"))))
	}
	return manifest.String()
}

func awaitTooLarge(s *kit.Scenario, name string) {
	s.T.Helper()
	s.Await(name, meta.ReadyCondition, v1alpha1.InjectionFailedReason, kit.Quoted("has no room for the current CAs"), "size limit")
}
