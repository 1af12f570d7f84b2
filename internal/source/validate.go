package source

import (
	"fmt"
	"strings"
	"time"

	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/bundle"
	"cagraft.dev/cagraft/internal/issuer"
)

// Validate repeats the CRD's CEL rules, which old API servers ignore.
func Validate(sources []v1alpha1.Source) error {
	for i, s := range sources {
		if len(kindsOf(s)) != 1 {
			var fields []string
			for _, k := range kinds {
				fields = append(fields, k.field)
			}
			last := len(fields) - 1
			return fmt.Errorf("spec.sources[%d]: set exactly one of %s and %s", i, strings.Join(fields[:last], ", "), fields[last])
		}
		if s.ClusterTrustBundle != nil {
			if _, err := trustBundleOptions(s.ClusterTrustBundle); err != nil {
				return fmt.Errorf("spec.sources[%d]: %w", i, err)
			}
		}
		if s.SelfSigned == nil {
			continue
		}
		want := issuer.NewRequest(s.SelfSigned, nil)
		switch {
		case s.SelfSigned != SelfSigned(sources):
			return fmt.Errorf("spec.sources[%d]: keep one selfSigned source", i)
		case want.Lifetime < v1alpha1.MinDuration:
			return fmt.Errorf("spec.sources[%d]: set a duration of at least %s", i, v1alpha1.MinDuration)
		case want.RenewBefore+5*time.Second > want.Lifetime:
			return fmt.Errorf("spec.sources[%d]: set renewBefore at least 5s below duration", i)
		case want.Keys.Validate() != nil:
			return fmt.Errorf("spec.sources[%d]: %w", i, want.Keys.Validate())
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
