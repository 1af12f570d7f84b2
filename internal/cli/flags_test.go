package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
)

func TestTheDocsListEachFlagWithItsDefault(t *testing.T) {
	g := NewWithT(t)
	page, err := os.ReadFile("../../docs/reference/controller.md")
	g.Expect(err).NotTo(HaveOccurred())
	documented, bound := map[string]string{}, map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `--([a-z-]+)` \\| `?([^|`]*)`? ?\\|").FindAllStringSubmatch(string(page), -1) {
		documented[row[1]] = row[2]
	}
	run, _, err := newRoot(Environment{}).Find([]string{"run"})
	g.Expect(err).NotTo(HaveOccurred())
	run.Flags().VisitAll(func(f *pflag.Flag) { bound[f.Name] = strings.Trim(f.DefValue, "[]") })

	g.Expect(documented).To(Equal(bound))
}
