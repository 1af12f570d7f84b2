package migrate

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"cagraft.dev/cagraft/api/v1alpha1"
)

const (
	injectionsFile = "cainjections.yaml"
	kustomization  = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n  - " + injectionsFile + "\n"
)

// Encode returns CAInjections as YAML documents.
func Encode(injections []v1alpha1.CAInjection) (string, error) {
	var out strings.Builder
	for _, injection := range injections {
		document, err := yaml.Marshal(injection)
		if err != nil {
			return "", err
		}
		out.WriteString("---\n" + string(document))
	}
	return out.String(), nil
}

// WriteFolders gives each namespace a folder below dir, so that a missing namespace does not hold up the others.
// It returns those folders. If a file is there already with another content, it writes nothing.
func WriteFolders(dir string, injections []v1alpha1.CAInjection) ([]string, error) {
	byFolder := map[string][]v1alpha1.CAInjection{}
	for _, injection := range injections {
		folder := filepath.Join(dir, injection.Namespace)
		byFolder[folder] = append(byFolder[folder], injection)
	}
	files := map[string]string{}
	for folder, injections := range byFolder {
		content, err := Encode(injections)
		if err != nil {
			return nil, err
		}
		files[filepath.Join(folder, injectionsFile)], files[filepath.Join(folder, "kustomization.yaml")] = content, kustomization
	}

	paths := slices.Sorted(maps.Keys(files))
	for _, path := range paths {
		existing, err := os.ReadFile(path) //nolint:gosec // the user names the folder
		if err == nil && string(existing) != files[path] {
			return nil, fmt.Errorf("%s is there already with another content, so nothing was written; remove it, or give another --output-dir", path)
		}
	}
	for _, path := range paths {
		//nolint:gosec // these go into Git, and hold no secret
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(files[path]), 0o644)); err != nil {
			return nil, fmt.Errorf("correct --output-dir: %w", err)
		}
	}
	return slices.Sorted(maps.Keys(byFolder)), nil
}
