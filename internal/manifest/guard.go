package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/target"
)

// maxAliasBytes bounds what the aliases of one file may expand to.
const maxAliasBytes = 16 << 20

// guard refuses the documents of a file that kubectl's decoder would run out of
// memory on, or read only a part of.
type guard struct {
	aliasBytes int
	sizes      map[*yaml.Node]int
}

func (g *guard) check(document []byte) error {
	var root, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(document))
	err := decoder.Decode(&root)
	if err == nil {
		err = decoder.Decode(&next)
	}
	switch {
	case err == nil:
		return fmt.Errorf("line %d: a further document begins, which kubectl would not read; end each line with a line feed, and put --- before it", next.Line)
	case errors.Is(err, io.EOF):
		g.sizes = map[*yaml.Node]int{}
		return g.walk(&root)
	case isJSON(document): // values in a row are no YAML
		return nil
	}
	return syntaxError(err)
}

func isJSON(document []byte) bool {
	for decoder := json.NewDecoder(bytes.NewReader(document)); ; {
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

func (g *guard) walk(node *yaml.Node) error {
	if node.Kind == yaml.AliasNode {
		if g.aliasBytes += g.size(node); g.aliasBytes > maxAliasBytes {
			return fmt.Errorf("line %d: its aliases expand to more than %d MiB; use fewer, or split the file", node.Line, maxAliasBytes>>20)
		}
	}
	if node.Kind == yaml.MappingNode {
		if err := checkKeys(node); err != nil {
			return err
		}
	}
	for _, child := range node.Content {
		if err := g.walk(child); err != nil {
			return err
		}
	}
	return nil
}

// size is about that of the node as JSON, and no more than it takes to pass the limit.
func (g *guard) size(node *yaml.Node) int {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if size, known := g.sizes[node]; known {
		return size
	}
	g.sizes[node] = 0 // the decoder refuses an anchor that contains itself
	const overhead = 8
	size := overhead + len(node.Value)
	for _, child := range node.Content {
		size = min(size+g.size(child), maxAliasBytes+1)
	}
	g.sizes[node] = size
	return size
}

// checkKeys lets the last of two equal keys win, as kubectl does, unless that hides a target.
func checkKeys(mapping *yaml.Node) error {
	values := map[string]*yaml.Node{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		if hidden := values[key.Value]; hidden != nil {
			if lost := signs(hidden); !signs(value).IsSuperset(lost) || key.Value == "kind" && lost.Len() > 0 || key.Value == "items" && lost.Len() > 0 {
				return fmt.Errorf("line %d: %.40q is given again, which hides a target or its annotation; put --- between two objects, or join the two", key.Line, key.Value)
			}
		}
		values[key.Value] = value
	}
	return nil
}

// signs returns the kinds of target, and cainjector's annotations, that a node mentions.
func signs(node *yaml.Node) sets.Set[string] {
	found := sets.New[string]()
	if target.KindNamed(node.Value) != nil || strings.HasPrefix(node.Value, injectorPrefix) {
		found.Insert(node.Value)
	}
	for _, child := range node.Content {
		found = found.Union(signs(child))
	}
	return found
}
