package target

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cagraft.dev/cagraft/internal/text"
)

// Unavailable is what the API server says of an APIService that it cannot reach.
type Unavailable struct {
	Since           time.Time
	Reason, Message string
}

func readUnavailable(u *unstructured.Unstructured) Unavailable {
	conditions, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		if condition["type"] == "Available" && condition["status"] == "False" {
			since, _ := time.Parse(time.RFC3339, stringAt(condition, "lastTransitionTime")) // the API server has written it
			return Unavailable{Since: since, Reason: stringAt(condition, "reason"), Message: text.Line(stringAt(condition, "message"), 400)}
		}
	}
	return Unavailable{}
}
