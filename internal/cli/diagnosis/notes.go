package diagnosis

import (
	"fmt"
	"slices"
)

// Notes qualify a command's report, for example by saying what it could not read.
type Notes []string

// Add ignores a note that is already there, since many slots can give the same note.
func (n *Notes) Add(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(*n, note) {
		*n = append(*n, note)
	}
}
