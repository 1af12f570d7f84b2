package target

import (
	"regexp"
	"slices"
)

// invalid is how the API server begins its reasons for rejecting one object.
var invalid = regexp.MustCompile(`(\w+)\.[a-z0-9.-]+ "([^"]+)" is invalid: `)

// BlockedIn returns the targets whose upgrade a deployer's error shows to be blocked.
func (kinds Kinds) BlockedIn(message string) []Ref {
	var blocked []Ref
	reasons := invalid.Split(message, -1)[1:]
	for i, match := range invalid.FindAllStringSubmatch(message, -1) {
		ref := Ref{Kind: kinds.Named(match[1]), Name: match[2]}
		isBlocked := ref.Kind != nil && !ref.Kind.Keyed && (ref.Kind.blocked == nil || ref.Kind.blocked.MatchString(reasons[i]))
		if isBlocked && !slices.Contains(blocked, ref) {
			blocked = append(blocked, ref)
		}
	}
	return blocked
}
