package cli

import (
	"fmt"
	"os"

	"golang.org/x/term"
)

// maxLine bounds a line that holds text from the cluster.
const maxLine = 2048

// terminalWidth is 80 for a file or pipe.
func terminalWidth(out *os.File) int {
	if width, _, err := term.GetSize(int(out.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// progressLine returns a function that rewrites one line of a terminal, and
// does nothing on a file or pipe.
func progressLine(out *os.File) func(string) {
	if !term.IsTerminal(int(out.Fd())) {
		return func(string) {}
	}
	return func(status string) { _, _ = fmt.Fprint(out, "\r\x1b[K", status) }
}
