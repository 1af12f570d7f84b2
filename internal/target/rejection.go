package target

import (
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// LossyDrop is in the message with which the policy conversion-check refuses a commit.
const LossyDrop = "would lose fields without the conversion webhook"

var (
	// rejected is how the API server begins its reasons for rejecting one object, by kind or by resource.
	rejected = regexp.MustCompile(`(\w+)\.[a-z0-9.-]+ "([^"]+)" is (?:invalid|forbidden): `)
	// storedVersion finds the version in the API server's reason, or in that of the policy.
	storedVersion = regexp.MustCompile(`(?:status\.storedVersions\[\d+\]: Invalid value: "|objects that are stored as )([a-z0-9-]+)`)
)

// Rejection is the API server's refusal of an upgrade that a claim, a bundle or a stored version blocks.
type Rejection struct {
	Ref
	// Version is the stored version that is in the way, if that is the cause.
	Version string
}

// RejectionsIn returns the rejections that a deployer's error reports.
func (kinds Kinds) RejectionsIn(message string) []Rejection {
	var rejections []Rejection
	reasons := rejected.Split(message, -1)[1:]
	for i, match := range rejected.FindAllStringSubmatch(message, -1) {
		kind := kinds.Meant(match[1])
		if kind == nil || kind.Keyed {
			continue
		}
		rejection := Rejection{Ref: Ref{Kind: kind, Name: match[2]}}
		if version := storedVersion.FindStringSubmatch(reasons[i]); version != nil && kind == CRD {
			rejection.Version = version[1]
		}
		invalid := match[1] == kind.Name
		typicalReason := kind.blocked == nil || kind.blocked.MatchString(reasons[i])
		blocked := invalid && typicalReason
		recognised := blocked || rejection.Version != ""
		if recognised && !slices.Contains(rejections, rejection) {
			rejections = append(rejections, rejection)
		}
	}
	return rejections
}

// IsLossyDrop reports whether the policy conversion-check has refused a request.
func IsLossyDrop(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), LossyDrop)
}
