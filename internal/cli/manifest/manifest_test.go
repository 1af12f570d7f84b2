package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"cagraft.dev/cagraft/internal/target"
)

const apiService = "kind: APIService\nmetadata:\n  name: a\n  annotations: {cert-manager.io/inject-ca-from: ns/ca}\n"

func read(manifests string) (*Set, error) {
	return Load(target.BuiltIn, []string{"-"}, strings.NewReader(manifests))
}

func TestWhatKubectlReadsIsRead(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(apiService, "\n", "\r\n"))
	for name, manifests := range map[string]string{
		"UTF-16":                  utf16,
		"a key of its own, twice": apiService + "  labels: {a: b, a: c}\n",
		"an unquoted value":       apiService + "  labels: {a: true, b: 1, c: }\n",
		"an anchor and a merge":   "base: &base {name: a}\nkind: APIService\nmetadata: {<<: *base}\n",
		"a typed list":            "kind: APIServiceList\nitems: [{metadata: {name: a}}]",
		"an end marker":           apiService + "...\n",
	} {
		set, err := read(manifests)
		NewWithT(t).Expect(set.Targets, err).To(ConsistOf(HaveField("Name", "a")), name)
	}
}

func TestAFileThatCannotBeReadWholeIsNamedWithItsLine(t *testing.T) {
	aliases := "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 30_000) + "]\n"
	var nested strings.Builder
	nested.WriteString("a0: &a0 x\n")
	for i := range 40 {
		fmt.Fprintf(&nested, "a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for manifests, message := range map[string]string{
		"a: b\n---\nc: d\ne: @\n":                 "standard input: line 4",
		"a: b\n---\nname: {{ .Values.secret }}\n": "line 3",
		"a: @":                                  "line 1",
		"a: b\n--- {kind: APIService}\n":        "only a comment may follow ---",
		"a: b\n...\n" + apiService:              "line ",
		apiService + "kind: Service\n":          `line 5: "kind" is given again`,
		apiService + "  annotations: {a: b}\n":  `line 5: "annotations" is given again`,
		"a: b\r---\rkind: APIService\r":         "a further document begins",
		aliases:                                 "line 2: its aliases expand to more than 16 MiB",
		nested.String():                         "its aliases expand",
		strings.Repeat("a", maxFileSize) + "a:": "larger than 64 MiB",
	} {
		_, err := read(manifests)
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(message), Not(ContainSubstring("secret")))), message)
	}
}

func TestWhatMayHaveBeenMeantAsATargetGetsANote(t *testing.T) {
	set, err := read(strings.Replace(apiService, "APIService", "ApiService", 1) + "---\nkind: CAInjection\nspec: {targets: none}\n---\nkind: Service\n")
	NewWithT(t).Expect(set.Notes, err).To(HaveExactElements(ContainSubstring(`kind "ApiService"`), ContainSubstring("is not valid")))
}

func TestFolders(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	load := func(path ...string) (*Set, error) {
		return Load(target.BuiltIn, []string{filepath.Join(append([]string{dir}, path...)...)}, nil)
	}
	_, err := load()
	g.Expect(err).To(MatchError(ContainSubstring("has no .yaml")))
	_, err = load("none")
	g.Expect(err).To(MatchError(os.ErrNotExist))

	g.Expect(os.CopyFS(dir, fstest.MapFS{
		"a/b/release.YML": {Data: []byte(apiService)}, ".git/x.yaml": {Data: []byte("@")}, ".flux/x.yaml": {Data: []byte(apiService)},
		"README.md": {Data: []byte("@")}, "empty.yaml": {Data: []byte("\n")},
	})).To(Succeed())
	g.Expect(load()).To(And(HaveField("Targets", HaveLen(1)), HaveField("Notes", ConsistOf(ContainSubstring(".flux is a hidden folder")))))
	_, err = load("empty.yaml")
	g.Expect(err).To(MatchError(errEmpty), "unless it is named")
}
