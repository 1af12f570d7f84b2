// Package style holds the rules of the code that no linter has.
package style

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"iter"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/tests/kit"
)

// goNodes yields each syntax node of the repository's Go files, with its position.
func goNodes(t *testing.T) iter.Seq2[ast.Node, token.Position] {
	g, positions := NewWithT(t), token.NewFileSet()
	var files []*ast.File
	g.Expect(filepath.WalkDir(kit.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == kit.Root("bin") && entry.IsDir() {
			return cmp.Or(err, fs.SkipDir)
		}
		if filepath.Ext(path) != ".go" {
			return nil
		}
		file, err := parser.ParseFile(positions, path, nil, 0)
		files = append(files, file)
		return err
	})).To(Succeed())
	g.Expect(len(files)).To(BeNumerically(">", 100))

	return func(yield func(ast.Node, token.Position) bool) {
		for _, file := range files {
			for node := range ast.Preorder(file) {
				if !yield(node, positions.Position(node.Pos())) {
					return
				}
			}
		}
	}
}
