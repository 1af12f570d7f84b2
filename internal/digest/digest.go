// Package digest stands in for values that are compared, but too large to keep.
package digest

import (
	"crypto/sha256"
	"encoding/json"
)

// Digest is equal for values that the API server would store alike.
type Digest [sha256.Size]byte

// Of returns the digest of a part of an API object.
func Of[T any](value T) Digest {
	encoded, _ := json.Marshal(value) // plain data cannot fail
	return sha256.Sum256(encoded)
}
