// Package text makes strings from the cluster safe to show.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Line returns s as one line of at most limit bytes. Control characters are
// escaped, so that they cannot forge a table row or steer a terminal.
func Line(s string, limit int) string {
	const ellipsis = "..."
	var out strings.Builder
	fits := 0
	for _, r := range s {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
		if out.Len() > limit {
			return out.String()[:fits] + ellipsis
		}
		if out.Len() <= limit-len(ellipsis) {
			fits = out.Len()
		}
	}
	return out.String()
}

// List joins the first few items, and counts the rest.
func List(items []string) string {
	const shown = 8
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Count returns "1 target" or "2 targets".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
