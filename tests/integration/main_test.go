// Package integration tests the real binary against a real API server.
package integration

import (
	"os"
	"testing"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

var suite kit.Suite

func TestMain(m *testing.M) { os.Exit(suite.Main(m, nil)) }

// forEachKind runs a test once for each kind of target.
func forEachKind(t *testing.T, test func(*kit.Scenario, *target.Kind)) {
	t.Helper()
	for _, kind := range target.BuiltIn {
		t.Run(kind.Name, func(t *testing.T) { test(suite.New(t), kind) })
	}
}

// since reports whether the API server is of that minor version or later.
func since(minor uint) bool { return suite.Version.Minor() >= minor }
