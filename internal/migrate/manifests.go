package migrate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	goyaml "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/source"
	"cagraft.dev/cagraft/internal/target"
)

// maxFileSize is far above any bundle of CRDs.
const maxFileSize = 64 << 20

// errEmpty is what a failed kustomize or helm leaves in a pipe or a file.
var errEmpty = errors.New("is empty; check the command that was to fill it")

// Manifests is what files hold of interest.
type Manifests struct {
	Targets []*target.Target
	// secrets tells of each Secret whether it allows injection.
	secrets map[client.ObjectKey]bool
}

// Allows is Options.Allows. A Secret that is not among the manifests is taken to.
func (m *Manifests) Allows(_ context.Context, secret client.ObjectKey) (bool, error) {
	allowed, known := m.secrets[secret]
	return allowed || !known, nil
}

// ReadPath reads a file, or the YAML and JSON files below a folder.
func (m *Manifests) ReadPath(root string) error {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return cmp.Or(err, m.readFile(root))
	}
	var errs []error
	files := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			files++
			if err := m.readFile(filepath.Join(root, path)); !errors.Is(err, errEmpty) {
				errs = append(errs, err)
			}
		}
		return nil
	})
	if files == 0 && err == nil {
		err = fmt.Errorf("%s has no .yaml, .yml or .json file; correct --filename", root)
	}
	return errors.Join(append(errs, err)...)
}

func (m *Manifests) readFile(path string) error {
	file, err := os.Open(path) //nolint:gosec // the user names it
	if err != nil {
		return err
	}
	defer file.Close()
	return m.Read(path, file)
}

// Read reads YAML documents or JSON values.
func (m *Manifests) Read(name string, r io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > maxFileSize {
		return fmt.Errorf("%s is larger than %d MiB; split it", name, maxFileSize>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	trimmed := bytes.TrimSpace(data)
	if len(trimmed) == 0 {
		return fmt.Errorf("%s %w", name, errEmpty)
	}

	documents, err := decodeYAML(data)
	// JSON values in a row, and some of JSON's escapes, are not YAML.
	if err != nil && (trimmed[0] == '{' || trimmed[0] == '[') {
		documents, err = decodeJSON(data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w; correct it, or render it first if it is a template", name, err)
	}
	for _, document := range documents {
		if err := m.add(document, ""); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func decodeYAML(data []byte) (documents []any, err error) {
	decoder := goyaml.NewDecoder(bytes.NewReader(data))
	for {
		var node goyaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, withLine(err, 1) // the library leaves out the first line
		}
		var document any
		if err := node.Decode(&document); err != nil {
			return nil, withLine(err, node.Line)
		}
		documents = append(documents, document)
	}
}

// withLine also cuts off what the library quotes of a value, which may be a secret.
func withLine(err error, line int) error {
	message := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
	message, _, _ = strings.Cut(message, " `")
	message, _, _ = strings.Cut(message, ": map[")
	if !strings.Contains(message, "line ") {
		message = fmt.Sprintf("line %d or later: %s", line, message)
	}
	return errors.New(message)
}

func decodeJSON(data []byte) (documents []any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		var document any
		start := decoder.InputOffset()
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			// A decoder's own offsets leave out white space between values.
			end := int64(len(data))
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[start:], &document)); ok {
				end = start + syntax.Offset
			}
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:end], []byte("\n")), err)
		}
		documents = append(documents, document)
	}
}

// add takes an object, a List or an array. The items of a typed list may lack
// their kind. Whatever is no object, such as a values file, is passed over.
func (m *Manifests) add(document any, defaultKind string) error {
	object, _ := document.(map[string]any)
	u := &unstructured.Unstructured{Object: object}
	kind := cmp.Or(u.GetKind(), defaultKind)

	items, isList := document.([]any)
	if !isList {
		items, isList = object["items"].([]any) // as for kubectl, whatever the kind
	}
	if isList {
		for _, item := range items {
			if err := m.add(item, strings.TrimSuffix(kind, "List")); err != nil {
				return err
			}
		}
		return nil
	}
	if object == nil {
		return nil
	}

	// An unquoted true would make all annotations unreadable.
	metadata, _ := object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	for key, value := range annotations {
		annotations[key] = fmt.Sprint(value)
	}
	switch {
	case kind == source.Secret.Kind:
		if m.secrets == nil {
			m.secrets = map[client.ObjectKey]bool{}
		}
		key := client.ObjectKeyFromObject(u)
		m.secrets[key] = m.secrets[key] || source.AllowsInjection(u)
	case target.KindNamed(kind) != nil:
		u.SetKind(kind)
		t, err := target.From(u)
		if err != nil {
			return err
		}
		m.Targets = append(m.Targets, t)
	}
	return nil
}
