package target

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Get reads a target from the API server.
func Get(ctx context.Context, c client.Reader, ref Ref) (*Target, error) {
	u := ref.Kind.New()
	if err := c.Get(ctx, ref.Object(), u); err != nil {
		return nil, err
	}
	return ref.Kind.From(u)
}
