package style

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/tests/kit"
)

var (
	link     = regexp.MustCompile(`\]\(([^):]*)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInIDs = regexp.MustCompile(`[^a-z0-9 -]`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	g := NewWithT(t)
	pages, err := kit.Pages()
	g.Expect(pages, err).NotTo(BeEmpty())
	for _, page := range pages {
		text, err := os.ReadFile(page)
		g.Expect(err).NotTo(HaveOccurred())
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			linked, err := os.ReadFile(filepath.Join(filepath.Dir(page), cmp.Or(file, filepath.Base(page))))
			g.Expect(err).NotTo(HaveOccurred(), page)

			anchors := []string{""}
			for _, title := range heading.FindAllStringSubmatch(string(linked), -1) {
				anchors = append(anchors, strings.ReplaceAll(notInIDs.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
			}
			g.Expect(anchors).To(ContainElement(anchor), "%s links to %s", page, match[1])
		}
	}
}
