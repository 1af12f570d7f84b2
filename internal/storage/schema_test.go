package storage

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

func withSpec(t *testing.T, spec string) (s schema) {
	t.Helper()
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{type: object, properties: {spec: "+spec+"}}"), &s)).To(Succeed())
	return s
}

func TestWhatIsLost(t *testing.T) {
	const text, open = "{type: string}", "{type: object, x-kubernetes-preserve-unknown-fields: true}"
	object := func(properties string) string { return "{type: object, properties: {" + properties + "}}" }
	for name, test := range map[string]struct{ from, to, lost string }{
		"other descriptions and rules": {"{type: string, description: a}", "{type: string, description: b, maxLength: 1, enum: [a], default: a}", ""},
		"an added field":               {object("a: " + text), object("a: " + text + ", b: " + text), ""},
		"a renamed field":              {object("a: " + text), object("b: " + text), "spec.a"},
		"another type":                 {text, "{type: integer}", "spec"},
		"an integer as a number":       {"{type: integer}", "{type: number}", ""},
		"a number as an integer":       {"{type: number}", "{type: integer}", "spec"},
		"a string as either":           {text, "{x-kubernetes-int-or-string: true}", ""},
		"either as a string":           {"{x-kubernetes-int-or-string: true}", text, "spec"},
		"a field of a list's items":    {"{type: array, items: " + object("a: "+text) + "}", "{type: array, items: " + object("") + "}", "spec.*.a"},
		"fields as a map":              {object("a: " + text), "{type: object, additionalProperties: " + text + "}", ""},
		"a map as fields":              {"{type: object, additionalProperties: " + text + "}", object("a: " + text), "spec.*"},
		"unknown fields stay":          {object("a: " + object("b: "+text)), open, ""},
		"unknown fields go":            {open, object(""), "spec.*"},
		"a resource as a plain object": {"{type: object, x-kubernetes-embedded-resource: true}", object(""), "spec.apiVersion spec.kind spec.metadata"},
	} {
		NewWithT(t).Expect(strings.Join(lostFields(withSpec(t, test.from), withSpec(t, test.to)), " ")).To(Equal(test.lost), name)
	}
}

func randomSchema(random *rand.Rand, depth int) map[string]any {
	choice := random.IntN(8)
	if depth == 0 {
		choice %= 2
	}
	switch choice {
	case 0:
		return map[string]any{"type": "string"}
	case 1:
		return maps.Clone(anyValue)
	case 2:
		return map[string]any{"type": "array", "items": randomSchema(random, depth-1)}
	case 3:
		return map[string]any{"type": "object", "additionalProperties": randomSchema(random, depth-1)}
	case 4:
		return map[string]any{"type": "object", "additionalProperties": true}
	}
	properties := map[string]any{}
	for _, name := range []string{"a", "b"}[:random.IntN(3)] {
		properties[name] = randomSchema(random, depth-1)
	}
	return map[string]any{"type": "object", "properties": properties, "x-kubernetes-preserve-unknown-fields": choice == 5}
}

// fullest returns a value of the schema's types with every field that any random schema names, and one more.
func fullest(s schema, depth int) any {
	switch {
	case depth == 0, s["type"] == "string":
		return "text"
	case s["type"] == "array":
		return []any{fullest(s.child("items"), depth-1)}
	}
	fields := map[string]any{}
	for _, name := range []string{"a", "b", "other"} {
		fields[name] = fullest(s.field(name), depth-1)
	}
	return fields
}

// The API server's own pruning is the judge.
func TestNoPrunedFieldGoesUnreported(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(24, 1))
	prune := func(value any, s schema) []string {
		var external apiextensionsv1.JSONSchemaProps
		var internal apiextensions.JSONSchemaProps
		g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(s, &external)).To(Succeed())
		g.Expect(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &internal, nil)).To(Succeed())
		structural, err := structuralschema.NewStructural(&internal)
		g.Expect(err).NotTo(HaveOccurred())
		return pruning.PruneWithOptions(value, structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	}
	root := func() schema {
		encoded, _ := json.Marshal(randomSchema(random, 2))
		return withSpec(t, strings.ReplaceAll(string(encoded), `,"x-kubernetes-preserve-unknown-fields":false`, ""))
	}
	lossless := 0
	for range 2000 {
		from, to := root(), root()
		g.Expect(lostFields(from, from)).To(BeEmpty(), "%v", from)
		stored := fullest(from, 5)
		prune(stored, from)
		if len(lostFields(from, to)) == 0 {
			lossless++
			g.Expect(prune(stored, to)).To(BeEmpty(), "from %v to %v", from, to)
		}
	}
	g.Expect(lossless).To(BeNumerically(">", 200))
}
