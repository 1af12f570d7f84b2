// Package style holds the rules of the code that no linter has.
package style

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/tests/kit"
)

func TestNoHeaderHidesAStep(t *testing.T) {
	g, files, checked := NewWithT(t), token.NewFileSet(), 0
	var found []string
	g.Expect(filepath.WalkDir(kit.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == kit.Root("bin") && entry.IsDir() {
			return cmp.Or(err, fs.SkipDir)
		}
		if filepath.Ext(path) != ".go" {
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			return err
		}
		checked++
		for node := range ast.Preorder(file) {
			if hidesAStep(node) {
				found = append(found, files.Position(node.Pos()).String())
			}
		}
		return nil
	})).To(Succeed())

	g.Expect(checked).To(BeNumerically(">", 100))
	g.Expect(found).To(BeEmpty(), "the header of an if only declares what its condition tests, and that of a switch nothing")
}

func hidesAStep(node ast.Node) bool {
	switch statement := node.(type) {
	case *ast.SwitchStmt:
		return statement.Init != nil
	case *ast.IfStmt:
		assignment, assigns := statement.Init.(*ast.AssignStmt)
		declares := assigns && assignment.Tok == token.DEFINE
		return statement.Init != nil && !declares
	}
	return false
}
