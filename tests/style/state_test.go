package style

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/tests/kit"
)

func TestEachFieldOfTheStateHasOneWriter(t *testing.T) {
	g, writers := NewWithT(t), map[string]sets.Set[string]{}
	write := regexp.MustCompile(`(?:State|shared)\.(\w+)\.(?:Set|Delete|Add|Publish)\b`)
	files, err := filepath.Glob(kit.Root("controllers", "*", "*.go"))
	g.Expect(err).NotTo(HaveOccurred())
	for _, file := range files {
		code, err := os.ReadFile(filepath.Clean(file))
		g.Expect(err).NotTo(HaveOccurred())
		for _, match := range write.FindAllStringSubmatch(string(code), -1) {
			_, isRequest := reflect.TypeFor[state.Requests]().FieldByName(match[1])
			if !isRequest && !strings.HasSuffix(file, "_test.go") {
				writers[match[1]] = writers[match[1]].Union(sets.New(filepath.Base(filepath.Dir(file))))
			}
		}
	}

	g.Expect(writers).To(HaveKey("Verdicts"))
	for field, packages := range writers {
		g.Expect(packages).To(HaveLen(1), field)
	}
}
