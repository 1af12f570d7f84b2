package style

import (
	"go/ast"
	"go/token"
	"testing"

	. "github.com/onsi/gomega"
)

func TestNoHeaderHidesAStep(t *testing.T) {
	var found []string
	for node, position := range goNodes(t) {
		if hidesAStep(node) {
			found = append(found, position.String())
		}
	}
	NewWithT(t).Expect(found).To(BeEmpty(), "the header of an if only declares what its condition tests, and that of a switch nothing")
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
