// Package resilience tests several processes, crashes and a faulty API server.
package resilience

import (
	"os"
	"testing"

	"cagraft.dev/cagraft/tests/kit"
	"cagraft.dev/cagraft/tests/testcert"
)

var suite kit.Suite

func TestMain(m *testing.M) { os.Exit(suite.Main(m, nil)) }

// Flux's defaults would make each test wait for over half a minute.
var briefLease = []string{"--leader-election-lease-duration=4s", "--leader-election-renew-deadline=3s", "--leader-election-retry-period=500ms"}

// replaceCA puts a new CA into the source in place of the old one, and returns the bundle.
func replaceCA(s *kit.Scenario) string {
	pem := testcert.NewCA("next").PEM()
	s.Deploy(s.Source(pem))
	return pem
}

// deployAll deploys a target of each kind, with a source and its CAInjection.
func deployAll(s *kit.Scenario) { s.Deploy(s.Targets(), s.Source(s.CA.PEM()), s.Injection()) }
