package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"cagraft.dev/cagraft/tests/kit"
)

func TestNoConditionMixesAndWithOr(t *testing.T) {
	tests := kit.Root("tests") + "/"
	var found []string
	for node, position := range goNodes(t) {
		isTest := strings.HasSuffix(position.Filename, "_test.go") || strings.HasPrefix(position.Filename, tests)
		if !isTest && mixesAndWithOr(node) {
			found = append(found, position.String())
		}
	}
	NewWithT(t).Expect(found).To(BeEmpty(), "a condition has either && or ||; give its parts names, or return early")
}

func TestMixesAndWithOr(t *testing.T) {
	for condition, mixes := range map[string]bool{
		"a && b && !c":        false,
		"a || (b || c)":       false,
		"a && f(b || c)":      false,
		"a == b || c < d+e":   false,
		"a || b && c":         true,
		"a && b ||\nc":        true,
		"(a || b) && c":       true,
		"a && !(b || c)":      true,
		"a || !(!((b && c)))": true,
	} {
		t.Run(condition, func(t *testing.T) {
			g := NewWithT(t)
			expression, err := parser.ParseExpr(condition)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(mixesAndWithOr(expression)).To(Equal(mixes))
		})
	}
}

func mixesAndWithOr(node ast.Node) bool {
	condition, isBinary := node.(*ast.BinaryExpr)
	if !isBinary {
		return false
	}
	opposite, isLogical := map[token.Token]token.Token{token.LAND: token.LOR, token.LOR: token.LAND}[condition.Op]
	if !isLogical {
		return false
	}
	return operatorOf(condition.X) == opposite || operatorOf(condition.Y) == opposite
}

// operatorOf returns the binary operator of an operand. It looks through parentheses and negations.
func operatorOf(operand ast.Expr) token.Token {
	switch expression := ast.Unparen(operand).(type) {
	case *ast.BinaryExpr:
		return expression.Op
	case *ast.UnaryExpr:
		return operatorOf(expression.X)
	}
	return token.ILLEGAL
}
