//go:build e2e

// Package noapply tests an API server on which server-side apply is turned
// off. 'make test-no-apply' provides one.
package noapply

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

var suite kit.Suite

func TestMain(m *testing.M) { os.Exit(suite.Main(m, []string{"feature-gates=ServerSideApply=false"})) }

func TestWithoutServerSideApply(t *testing.T) {
	for _, mode := range []string{"auto", "false", "true"} {
		t.Run(mode, func(t *testing.T) {
			s := suite.New(t)
			s.Expect(s.TryDeploy(s.Source(""))).To(MatchError(apierrors.IsUnsupportedMediaType, "a 415"))
			s.Create(s.Targets(), s.Source(s.CA.PEM()), s.Injection())

			controller := s.Run("--server-side-apply=" + mode)

			if mode == "true" {
				s.AwaitFailure(v1alpha1.InjectionFailedReason, "set --server-side-apply to auto or false")
				return
			}
			s.AwaitReady("into 4 targets")
			s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
			s.Overwrite(target.Validating, "someone", "")
			s.AwaitBundle(s.CA.PEM(), target.BuiltIn...)
			s.Expect(strings.Contains(controller.Log(), "writes by JSON patch from now on")).To(Equal(mode == "auto"))
		})
	}
}
