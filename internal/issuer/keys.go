package issuer

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/api/v1alpha1"
)

const (
	// stagedPrefix starts the keys of the next key pair. That pair is stored in the Secret, so that a restarted process
	// or another replica continues with the same pair.
	stagedPrefix = "next-"
	// sparePrefix is on a copy of the serving pair in a Secret that a chart ships,
	// since each deploy may empty the keys that the chart lists.
	sparePrefix = "spare-"
)

// Keys are the Secret's keys for the certificate, its private key and its CA, in that order.
type Keys [3]string

var defaultKeys = Keys{corev1.TLSCertKey, corev1.TLSPrivateKeyKey, v1alpha1.DefaultKey}

func keysOf(spec v1alpha1.SecretKeys) Keys {
	return Keys{cmp.Or(spec.Certificate, defaultKeys[0]), cmp.Or(spec.Key, defaultKeys[1]), cmp.Or(spec.CA, defaultKeys[2])}
}

// parseKeys undoes String. An empty annotation stands for the defaults.
func parseKeys(annotation string) Keys {
	if keys := strings.Split(annotation, ","); len(keys) == len(defaultKeys) {
		return Keys(keys)
	}
	return defaultKeys
}

func (k Keys) String() string { return strings.Join(k[:], ",") }

func (k Keys) with(prefix string) Keys { return Keys{prefix + k[0], prefix + k[1], prefix + k[2]} }

// Validate repeats the CRD's CEL rule.
func (k Keys) Validate() error {
	reserved := func(key string) bool {
		return strings.HasPrefix(key, stagedPrefix) || strings.HasPrefix(key, sparePrefix)
	}
	if len(sets.New(k[:]...)) < len(k) || slices.ContainsFunc(k[:], reserved) {
		return errors.New("give three different keys, of which none begins with next- or spare-")
	}
	return nil
}
