package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// maxFileSize is far above any bundle of CRDs.
const maxFileSize = 64 << 20

// errEmpty is what a failed kustomize or helm leaves in a pipe or a file.
var errEmpty = errors.New("is empty; check the command that was to fill it")

// Read reads YAML documents or JSON values, with the decoders of kubectl.
func (s *Set) Read(name string, r io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileSize+1))
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case len(data) > maxFileSize:
		return fmt.Errorf("%s is larger than %d MiB; split it", name, maxFileSize>>20)
	case len(bytes.TrimSpace(data)) == 0:
		return fmt.Errorf("%s %w", name, errEmpty)
	}
	documents, file := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data))), limits{kinds: s.Kinds}
	for line := 1; ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: line %d or later: only a comment may follow --- on its line; move the rest to the next line", name, line)
		}
		if err := file.check(document); err != nil {
			return located(name, line, err)
		}
		if err := s.decode(name, document); err != nil {
			return located(name, line, err)
		}
		line += bytes.Count(document, []byte("\n")) + 1
	}
}

func (s *Set) decode(file string, document []byte) error {
	decode := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(document), 4096).Decode
	if isJSON(document) { // that would take an array for YAML
		decode = json.NewDecoder(bytes.NewReader(document)).Decode
	}
	for {
		var value any
		if err := decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(err)
		}
		if err := s.add(file, value, ""); err != nil {
			return err
		}
	}
}

// quotation is where a decoder begins to quote the input, which may be a secret.
var quotation = regexp.MustCompile("(?s)( `|:? map\\[|:? \\[\\]interface|, key:).*")

func syntaxError(err error) error {
	message := strings.NewReplacer("error converting YAML to JSON: ", "", "yaml: ", "").Replace(quotation.ReplaceAllString(err.Error(), ""))
	return fmt.Errorf("%s; correct it, or render it first if it is a template", message)
}

var lineInDocument = regexp.MustCompile(`^line (\d+): (.*)`)

// located counts an error's line from the top of the file, given that of its document.
func located(file string, first int, err error) error {
	match := lineInDocument.FindStringSubmatch(err.Error())
	if match == nil {
		return fmt.Errorf("%s: line %d or later: %w", file, first, err)
	}
	line, _ := strconv.Atoi(match[1])
	return fmt.Errorf("%s: line %d: %s", file, first+line-1, match[2])
}
