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

// limits refuses the documents of a file that kubectl's decoder would run out of
// memory on, or read only a part of.
type limits struct {
	kinds      target.Kinds
	aliasBytes int
	sizes      map[*yaml.Node]int
}

func (l *limits) check(document []byte) error {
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
		l.sizes = map[*yaml.Node]int{}
		return l.walk(&root)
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

func (l *limits) walk(node *yaml.Node) error {
	if node.Kind == yaml.AliasNode {
		l.aliasBytes += l.size(node)
		if l.aliasBytes > maxAliasBytes {
			return fmt.Errorf("line %d: its aliases expand to more than %d MiB; use fewer, or split the file", node.Line, maxAliasBytes>>20)
		}
	}
	if node.Kind == yaml.MappingNode {
		if err := l.checkKeys(node); err != nil {
			return err
		}
	}
	for _, child := range node.Content {
		if err := l.walk(child); err != nil {
			return err
		}
	}
	return nil
}

// size is about that of the node as JSON, and no more than it takes to pass the limit.
func (l *limits) size(node *yaml.Node) int {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if size, known := l.sizes[node]; known {
		return size
	}
	l.sizes[node] = 0 // the decoder refuses an anchor that contains itself
	const overhead = 8
	size := overhead + len(node.Value)
	for _, child := range node.Content {
		size = min(size+l.size(child), maxAliasBytes+1)
	}
	l.sizes[node] = size
	return size
}

// checkKeys lets the last of two equal keys win, as kubectl does, unless that hides a target.
func (l *limits) checkKeys(mapping *yaml.Node) error {
	values := map[string]*yaml.Node{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		if hidden := values[key.Value]; hidden != nil {
			lost := l.signs(hidden)
			definesObjects := key.Value == "kind" || key.Value == "items"
			replacesTarget := definesObjects && lost.Len() > 0
			if replacesTarget || !l.signs(value).IsSuperset(lost) {
				return fmt.Errorf("line %d: %.40q is given again, which hides a target or its annotation; put --- between two objects, or join the two", key.Line, key.Value)
			}
		}
		values[key.Value] = value
	}
	return nil
}

// signs returns the kinds of target, and cainjector's annotations, that a node mentions.
func (l *limits) signs(node *yaml.Node) sets.Set[string] {
	found := sets.New[string]()
	if l.kinds.Named(node.Value) != nil || strings.HasPrefix(node.Value, injectorPrefix) {
		found.Insert(node.Value)
	}
	for _, child := range node.Content {
		found = found.Union(l.signs(child))
	}
	return found
}
