package cli

import (
	"github.com/spf13/pflag"

	"cagraft.dev/cagraft/internal/target"
)

// extraKindFlag adds each of its values to the table of kinds.
type extraKindFlag struct{}

func bindExtraKinds(flags *pflag.FlagSet) {
	flags.Var(extraKindFlag{}, "extra-kind", "A further cluster-scoped kind of target, and the path to its caBundle. May be repeated.")
}

func (extraKindFlag) String() string { return "" }
func (extraKindFlag) Type() string   { return target.ExtraKindForm }

func (extraKindFlag) Set(value string) error {
	kind, err := target.ParseKind(value)
	if err != nil {
		return err
	}
	return target.AddKind(kind)
}
