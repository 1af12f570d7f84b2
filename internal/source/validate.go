package source

import (
	"fmt"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
)

// Validate repeats the CRD's CEL rule, which old API servers ignore.
func Validate(sources []v1alpha1.Source) error {
	for i, s := range sources {
		set := 0
		for _, isSet := range []bool{s.Secret != nil, s.ConfigMap != nil, s.Inline != ""} {
			if isSet {
				set++
			}
		}
		if set != 1 {
			return fmt.Errorf("spec.sources[%d]: set exactly one of secret, configMap and inline", i)
		}
	}
	return nil
}

// checkInline fails if an inline source does not parse. No other source can
// make up for that, whether or not it exists yet.
func checkInline(sources []v1alpha1.Source) error {
	for i, s := range sources {
		if s.Inline == "" {
			continue
		}
		if _, err := bundle.Parse([]byte(s.Inline)); err != nil {
			invalid := failure(v1alpha1.InvalidBundleReason, "%s: %w", inlineName(i), err)
			invalid.Permanent = true
			return invalid
		}
	}
	return nil
}
