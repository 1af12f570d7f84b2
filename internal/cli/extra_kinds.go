package cli

import (
	"github.com/spf13/pflag"

	"cagraft.dev/cagraft/internal/target"
)

// kindsFlag is the table of kinds, to which each --extra-kind adds.
type kindsFlag struct{ target.Kinds }

func (f *kindsFlag) bind(flags *pflag.FlagSet) {
	f.Kinds = target.BuiltIn
	flags.Var(f, "extra-kind", "Treat another cluster-scoped kind as a target. Give the kind and the path to its caBundle. May be repeated.")
}

func (*kindsFlag) String() string { return "" }
func (*kindsFlag) Type() string   { return target.ExtraKindForm }

func (f *kindsFlag) Set(value string) error {
	kind, err := target.ParseKind(value)
	if err != nil {
		return err
	}
	f.Kinds, err = f.With(kind)
	return err
}
