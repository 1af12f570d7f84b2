package ownership_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/tests/testtarget"
)

func TestFirstApplier(t *testing.T) {
	// Each entry is a manager, its operation, and the second of its stamp.
	for entries, want := range map[string]string{
		"cagraft Apply 5": "",
		"cagraft Apply 5, before-first-apply Update 5":                  "cagraft",
		"cagraft Apply 6, before-first-apply Update 5":                  "cagraft",
		"cagraft Apply 7, before-first-apply Update 5":                  "",
		"cagraft Apply 5, before-first-apply Update 5, server Update 5": "cagraft",
		"cagraft Apply 5, git Apply 6, before-first-apply Update 5":     "cagraft",
		"git Apply 5, cagraft Apply 6, before-first-apply Update 5":     "git",
		"git Apply 5, cagraft Apply 5, before-first-apply Update 5":     "",
	} {
		manifest := []byte("kind: APIService\nmetadata:\n  managedFields:\n")
		for entry := range strings.SplitSeq(entries, ",") {
			fields := strings.Fields(entry)
			manifest = fmt.Appendf(manifest, "  - {manager: %s, operation: %s, time: '2026-01-01T00:00:0%sZ'}\n", fields[0], fields[1], fields[2])
		}
		NewWithT(t).Expect(testtarget.Parse(string(manifest)).FirstApplier).To(Equal(want), entries)
	}
}
