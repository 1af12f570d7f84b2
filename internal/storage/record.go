package storage

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Record is the annotation cagraft.dev/conversion. It tells the policy conversion-check
// what CEL cannot work out, and outlasts the conversion. Its form is a line of words:
//
//	service=<namespace>/<name> lossy=<from>:<to>... [refuse=false]
type Record struct {
	// Service is the Service that the conversion webhook calls, or called last. A CAInjection that selects this Service
	// keeps reporting on the CRD.
	Service types.NamespacedName
	// Losses have no Fields.
	Losses []Loss
	// NeverRefuse is set where the deployer would answer a refusal by deleting CRDs.
	NeverRefuse bool
}

const neverRefuse = "refuse=false"

// ParseRecord undoes String, and passes over words that it does not know.
func ParseRecord(annotation string) (r Record) {
	for word := range strings.FieldsSeq(annotation) {
		key, value, _ := strings.Cut(word, "=")
		switch {
		case key == "service":
			r.Service.Namespace, r.Service.Name, _ = strings.Cut(value, "/")
		case key == "lossy":
			from, to, _ := strings.Cut(value, ":")
			r.Losses = append(r.Losses, Loss{From: from, To: to})
		case word == neverRefuse:
			r.NeverRefuse = true
		}
	}
	return r
}

// String is empty for the zero value.
func (r Record) String() string {
	var words []string
	if r.Service.Name != "" {
		words = append(words, "service="+r.Service.String())
	}
	for _, loss := range r.Losses {
		words = append(words, "lossy="+loss.From+":"+loss.To)
	}
	if r.NeverRefuse {
		words = append(words, neverRefuse)
	}
	return strings.Join(words, " ")
}

func (r Record) has(from, to string) bool { return slices.Contains(r.Losses, Loss{From: from, To: to}) }
