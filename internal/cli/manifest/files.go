// Package manifest reads targets, and what concerns them, from files.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cagraft.dev/cagraft/internal/target"
)

// Load reads files, the YAML and JSON files below folders, and for "-" stdin.
func Load(kinds target.Kinds, paths []string, stdin io.Reader) (*Set, error) {
	s := &Set{Kinds: kinds}
	var errs []error
	for _, path := range paths {
		if path == "-" {
			errs = append(errs, s.Read("standard input", stdin))
		} else {
			errs = append(errs, s.readPath(path))
		}
	}
	return s, errors.Join(errs...)
}

func (s *Set) readPath(root string) error {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return cmp.Or(err, s.readFile(root))
	}
	var errs []error
	files := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.Name() != ".git" {
				s.Notes = append(s.Notes, path+" is a hidden folder, and is read only if -f names it")
			}
			return fs.SkipDir
		case entry.IsDir():
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files++
			if err := s.readFile(path); !errors.Is(err, errEmpty) {
				errs = append(errs, err)
			}
		case entry.Type() == fs.ModeSymlink:
			s.Notes = append(s.Notes, path+" is a link, and is read only if -f names it")
		}
		return nil
	})
	if files == 0 && err == nil {
		err = fmt.Errorf("%s has no .yaml, .yml or .json file; correct --filename", root)
	}
	return errors.Join(append(errs, err)...)
}

func (s *Set) readFile(path string) error {
	file, err := os.Open(path) //nolint:gosec // the user names it
	if err != nil {
		return err
	}
	defer file.Close()
	return s.Read(path, file)
}
