package target

import (
	"regexp"
	"slices"
)

// invalid is how the API server begins its reasons for rejecting one object.
var invalid = regexp.MustCompile(`(\w+)\.[a-z0-9.-]+ "([^"]+)" is invalid: `)

// BlockedIn returns the targets whose upgrade a deployer's error shows to be blocked.
func BlockedIn(message string) []Ref {
	var blocked []Ref
	reasons := invalid.Split(message, -1)[1:]
	for i, match := range invalid.FindAllStringSubmatch(message, -1) {
		ref := Ref{KindNamed(match[1]), match[2]}
		// An extra kind has messages of its own.
		isBlocked := ref.Kind != nil && (ref.Kind.Extra || ref.Kind.blocked.MatchString(reasons[i]))
		if isBlocked && !slices.Contains(blocked, ref) {
			blocked = append(blocked, ref)
		}
	}
	return blocked
}
