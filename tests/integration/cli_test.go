package integration

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestCommandLine(t *testing.T) {
	t.Parallel()
	s, none := suite.New(t), filepath.Join(t.TempDir(), "none")
	s.Expect(s.Cagraft(none, "", "version").Stdout).To(MatchRegexp(`^cagraft \S+ \(go1`))
	s.Expect(s.Cagraft(none, "")).To(And(HaveField("Code", 0), HaveField("Stdout", ContainSubstring("Available Commands"))))

	for args, message := range map[string]string{
		"run --concurrent=0":                      "set it to 1 or more",
		"run --trusted-namespaces=*":              "not a valid namespace name",
		"run --server-side-apply=maybe":           "use auto, true or false",
		"run --log-level=loud":                    "use trace, debug, info or error",
		"run --events-addr=nowhere":               "give a URL",
		"run --leader-election-lease-duration=1s": "set it above --leader-election-renew-deadline, which is 30s",
		"run --leader-election-retry-period=25s":  "--leader-election-renew-deadline above 1.2 times the retry period",
		"run --watch-configs-label-selector":      "unknown flag",
		"run":                                     "set --kubeconfig or KUBECONFIG",
		"chek --fix":                              `unknown command "chek"; did you mean check?`,
		"inject":                                  `unknown command "inject"; see 'cagraft --help'`,
		"check crd":                               `unexpected argument "crd"; put -f before each file`,
		"run now":                                 `unexpected argument "now"; see 'cagraft run --help'`,
		"run --extra-kind=Provider":               "give GROUP/VERSION/KIND",
		"migrate release.yaml":                    "put -f before each file",
		"migrate -f -":                            "standard input is empty",
	} {
		result := s.Cagraft(none, "", strings.Fields(args)...)
		s.Expect(result.Code).To(Equal(2), args)
		s.Expect(strings.Split(result.Stderr, "\n")).To(HaveExactElements(ContainSubstring(message), ""), args)
	}
	s.Expect(s.Cagraft(s.Cluster.Kubeconfig, "", "check", "--context=typo").Stderr).To(ContainSubstring(`has no context "typo"`))
}
