package ssa

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cagraft.dev/cagraft/internal/target"
)

// Mode says whether cagraft writes by server-side apply. It is a flag value.
type Mode string

// The modes.
const (
	// Auto applies until the API server first refuses that, and then patches.
	Auto   Mode = "auto"
	Always Mode = "true"
	Never  Mode = "false"
)

func (m *Mode) String() string { return string(*m) }

// Type names the values in a flag's help.
func (m *Mode) Type() string { return "auto|true|false" }

// Set parses a flag.
func (m *Mode) Set(value string) error {
	if !slices.Contains([]Mode{Auto, Always, Never}, Mode(value)) {
		return errors.New("use auto, true or false")
	}
	*m = Mode(value)
	return nil
}

// write sends values by apply wherever the mode, the pin and the kind allow it. Marks
// alone go by patch, since an apply cannot remove what it does not own.
func (m *Manager) write(ctx context.Context, t *target.Target, c change) (*target.Target, error) {
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()

	if len(c.values) > 0 && !c.pinSlots && !t.Kind.Extra && m.mode != Never && !m.server.refusesApply.Load() {
		written, err := m.apply(ctx, t, c)
		switch {
		case !apierrors.IsUnsupportedMediaType(err):
			return written, err
		case m.mode == Always:
			return nil, fmt.Errorf("the API server has no server-side apply; set --server-side-apply to auto or false: %w", err)
		case !m.server.refusesApply.Swap(true):
			log.FromContext(ctx).Info("The API server has no server-side apply; writing by JSON patch from now on")
		}
	}
	return m.patch(ctx, t, changePatch(t, c))
}
