//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/tests/kit"
)

func submatches(t *testing.T, pattern string, paths ...string) (found []string) {
	t.Helper()
	for _, path := range paths {
		content, err := os.ReadFile(path)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
			found = append(found, match[1])
		}
	}
	return found
}

func TestEachTextInTroubleshootingIsProducedByATest(t *testing.T) {
	t.Parallel()
	tests, err := filepath.Glob(kit.Root("tests", "*", "*_test.go"))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	produced := submatches(t, "kit\\.Quoted\\([\"`](.*?)[\"`]\\)", tests...)

	var quoted []string
	for _, cell := range submatches(t, `(?m)^\| (.*?) \|`, kit.Root("docs", "guides", "paged.md")) {
		for _, match := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(cell, -1) {
			quoted = append(quoted, match[1])
		}
	}
	NewWithT(t).Expect(quoted).To(And(Not(BeEmpty()), HaveEach(BeElementOf(produced))))
}

func TestTheErrorsOfABlockedUpgrade(t *testing.T) {
	t.Parallel()
	s := suite.New(t)
	s.Deploy(s.Targets())
	for _, kind := range target.BuiltIn {
		s.DeployAs("cainjector", s.Injected(kind, s.CA.PEM()))
	}
	for upgrade, texts := range map[string][]string{
		s.CRD(""):                             {kit.Quoted("spec.conversion.strategy: Required value")},
		s.CRD("conversion: {strategy: None}"): {kit.Quoted("should not be set when strategy is not set to Webhook")},
		s.Webhooks(target.Validating, "a", "c"): {
			kit.Quoted("sideEffects: Required value"), kit.Quoted("exactly one of url or service is required"),
		},
		s.APIService(""): {kit.Quoted("local APIServices may not have a caBundle")},
		s.APIService(s.ViaService("") + ", insecureSkipTLSVerify: true"): {kit.Quoted("may not be true if caBundle is present")},
	} {
		for _, text := range texts {
			s.Expect(s.TryDeploy(upgrade)).To(MatchError(ContainSubstring(text)))
		}
	}
}

func TestTheErrorsOfAKindThatIsNotServed(t *testing.T) {
	t.Parallel()
	cluster, err := kit.StartCluster(t.Context())
	g := NewWithT(t)
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(cluster.Stop()).To(Succeed()) }()

	g.Expect(cluster.Kubectl(t.Context(), "", "apply", "-f", kit.Root("config", "samples"))).Error().
		To(MatchError(ContainSubstring(kit.Quoted(`no matches for kind "CAInjection"`))))
	g.Expect(cluster.Kubectl(t.Context(), "", "apply", "-k", kit.Root("config", "components", "admission-policy-v1beta1"))).Error().
		To(MatchError(ContainSubstring(kit.Quoted(`no matches for kind "MutatingAdmissionPolicy"`))))
}
