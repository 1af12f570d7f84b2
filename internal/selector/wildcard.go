package selector

import "strings"

// MatchWildcard reports whether a name fits a pattern in which * stands for any
// run of characters. Tenants write the patterns, so it compiles nothing, and
// never goes back in the name.
func MatchWildcard(pattern, name string) bool {
	first, last := strings.IndexByte(pattern, '*'), strings.LastIndexByte(pattern, '*')
	if first < 0 {
		return pattern == name
	}
	name, starts := strings.CutPrefix(name, pattern[:first])
	name, ends := strings.CutSuffix(name, pattern[last+1:])
	if !starts || !ends {
		return false
	}
	for part := range strings.SplitSeq(pattern[first:last], "*") {
		var found bool
		_, name, found = strings.Cut(name, part)
		if !found {
			return false
		}
	}
	return true
}
