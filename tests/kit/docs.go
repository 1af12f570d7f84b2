package kit

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/gomega"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// Pages returns the path of each page of the docs.
func Pages() (pages []string, err error) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "tests/*/*.md"} {
		found, err := filepath.Glob(Root(pattern))
		if err != nil {
			return nil, err
		}
		pages = append(pages, found...)
	}
	return pages, nil
}

// Examples returns the YAML blocks of a Markdown file.
func Examples(path string) ([]string, error) {
	page, err := os.ReadFile(path)
	var examples []string
	for _, match := range yamlBlock.FindAllStringSubmatch(string(page), -1) {
		examples = append(examples, match[1])
	}
	return examples, err
}

// Example returns the one YAML block of a page under docs that has the marker.
func (s *Scenario) Example(page, marker string) string {
	s.T.Helper()
	examples, err := Examples(Root("docs", page))
	examples = slices.DeleteFunc(examples, func(example string) bool { return !strings.Contains(example, marker) })
	s.Expect(examples, err).To(gomega.HaveLen(1))
	return examples[0]
}

var quotedCommand = regexp.MustCompile(`'kubectl ([^']*)'`)

// Command returns the arguments of the kubectl command that a message quotes.
func Command(message string) []string {
	if match := quotedCommand.FindStringSubmatch(message); match != nil {
		return strings.Fields(match[1])
	}
	return []string{"no command in: " + message}
}

// Quoted marks a text that a test expects and docs/guides/paged.md quotes. That page may quote no other.
func Quoted(text string) string { return text }
