package target

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
)

func TestJSONIsMeasuredAsItIsEncoded(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(27, 1))
	runes := []rune("aä€\"\\\n\t\r\b\f\x00\x1f\x7f<>&\u2028\u2029 ")
	word := func() string {
		chosen := make([]rune, random.IntN(6))
		for i := range chosen {
			chosen[i] = runes[random.IntN(len(runes))]
		}
		return string(chosen)
	}
	var generate func(depth int) any
	generate = func(depth int) any {
		list, object := []any{}, map[string]any{}
		for range random.IntN(depth + 1) {
			list, object[word()] = append(list, generate(depth-1)), generate(depth-1)
		}
		return []any{list, object, word(), random.Int64(), random.Float64(), true, nil}[random.IntN(7)]
	}
	for range 500 {
		value := generate(3)
		encoded, err := json.Marshal(value)
		g.Expect(jsonSize(value), err).To(Equal(len(encoded)), string(encoded))
	}
}
