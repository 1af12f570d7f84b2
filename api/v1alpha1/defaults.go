package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultOverlap is the default of spec.rotation.overlap.
const DefaultOverlap = 24 * time.Hour

// DefaultSpec returns what the CRD fills in beside the sources and targets.
func DefaultSpec() CAInjectionSpec {
	return CAInjectionSpec{
		FieldOwnership: FieldOwnership{TakeOverFrom: []string{"cainjector", "cert-manager-cainjector"}, OnConflict: Override},
		Rotation:       Rotation{Overlap: &metav1.Duration{Duration: DefaultOverlap}, KeepWhileInUse: new(true)},
		Interval:       metav1.Duration{Duration: 10 * time.Minute},
	}
}
