package ssa

import (
	"errors"
	"slices"
)

// Mode says whether cagraft writes by server-side apply. It is a flag value.
type Mode string

// The modes.
const (
	// Auto chooses the write that blocks no upgrade, and only patches once the API server has refused an apply.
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
