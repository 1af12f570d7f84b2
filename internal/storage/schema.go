package storage

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// schema is a node of a CRD's structural schema, as decoded from JSON. Converting
// it to a Go type would cost more than the comparison.
type schema map[string]any

// anyValue is the schema of a field that is kept whatever it holds.
var anyValue = schema{"x-kubernetes-preserve-unknown-fields": true}

func (s schema) child(key string) schema {
	child, _ := s[key].(map[string]any)
	return child
}

func (s schema) keepsUnknownFields() bool { return s["x-kubernetes-preserve-unknown-fields"] == true }

// field returns the schema of a named field, or nil if the API server prunes that field.
func (s schema) field(name string) schema {
	if property := s.child("properties").child(name); property != nil {
		return property
	}
	return s.otherFields()
}

// otherFields returns the schema of the fields that have no property, or nil if the API server prunes them.
func (s schema) otherFields() schema {
	switch {
	case s.child("additionalProperties") != nil:
		return s.child("additionalProperties")
	case s["additionalProperties"] == true:
		return schema{}
	case s.keepsUnknownFields():
		return anyValue
	}
	return nil
}

func (s schema) items() schema {
	switch {
	case s.child("items") != nil:
		return s.child("items")
	case s.keepsUnknownFields():
		return anyValue
	}
	return schema{}
}

// types returns the JSON types that a value may have.
func (s schema) types() []string {
	name, _ := s["type"].(string)
	switch {
	case s["x-kubernetes-int-or-string"] == true:
		return []string{"integer", "string"}
	case name == "number":
		return []string{"integer", "number"}
	case name != "":
		return []string{name}
	}
	return []string{"array", "boolean", "integer", "number", "object", "string"}
}

func (s schema) mayBe(jsonType string) bool { return slices.Contains(s.types(), jsonType) }

// lostFields returns the path of each field that is pruned, or has the wrong type,
// when an object of one schema is read as another. Descriptions and validation do not count.
func lostFields(from, to schema) []string {
	var c comparison
	c.compareFields(from, to, true)
	slices.Sort(c.lost)
	return slices.Compact(c.lost)
}

type comparison struct {
	path []string
	lost []string
}

func (c *comparison) compare(name string, from, to schema) {
	if from == nil {
		return
	}
	c.path = append(c.path, name)
	defer func() { c.path = c.path[:len(c.path)-1] }()

	if to == nil || slices.ContainsFunc(from.types(), func(jsonType string) bool { return !to.mayBe(jsonType) }) {
		c.lost = append(c.lost, strings.Join(c.path, "."))
		return
	}
	if len(from) == 0 || reflect.DeepEqual(to, anyValue) {
		return // nothing is stored below the first, and nothing is pruned below the second
	}
	if from.mayBe("object") {
		c.compareFields(from, to, to["x-kubernetes-embedded-resource"] == true)
	}
	if from.mayBe("array") && len(to) > 0 {
		c.compare("*", from.items(), to.items())
	}
}

// compareFields takes whether the object is a resource, whose kind and metadata are never pruned.
func (c *comparison) compareFields(from, to schema, isResource bool) {
	names := sets.KeySet(from.child("properties")).Union(sets.KeySet(to.child("properties")))
	resourceFields := []string{"apiVersion", "kind", "metadata"}
	switch {
	case isResource:
		names.Delete(resourceFields...)
	case from["x-kubernetes-embedded-resource"] == true:
		from = from.withFields(resourceFields)
		names.Insert(resourceFields...)
	}
	for name := range names {
		c.compare(name, from.field(name), to.field(name))
	}
	c.compare("*", from.otherFields(), to.otherFields())
}

// withFields returns the schema with further fields that may hold anything.
func (s schema) withFields(names []string) schema {
	properties := map[string]any{}
	maps.Copy(properties, s.child("properties"))
	for _, name := range names {
		properties[name] = map[string]any(anyValue)
	}
	with := maps.Clone(s)
	with["properties"] = properties
	return with
}
