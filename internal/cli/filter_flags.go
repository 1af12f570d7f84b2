package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"cagraft.dev/cagraft/internal/cli/diagnosis"
	"cagraft.dev/cagraft/internal/target"
)

// filterFlags choose the targets of check and list.
type filterFlags struct {
	kinds          []string
	name, selector string
}

func (f *filterFlags) bind(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.kinds, "kind", nil, "Only these kinds: crd, validating, mutating, apiservice, configmap, secret, or their full names.")
	flags.StringVar(&f.name, "name", "", "Only targets of this name, in which * is a wildcard.")
	flags.StringVarP(&f.selector, "selector", "l", "", "Only targets with these labels.")
}

func (f *filterFlags) parse(kinds target.Kinds) (filter diagnosis.Filter, err error) {
	filter.Name = f.name
	filter.Selector, err = labels.Parse(f.selector)
	if err != nil {
		return filter, fmt.Errorf("correct --selector: %w", err)
	}
	filter.Kinds, err = parseKinds(slices.Concat(kinds, target.Keyed), f.kinds)
	return filter, err
}

// parseKinds returns those of the table that --kind names, or else all.
func parseKinds(table target.Kinds, names []string) (target.Kinds, error) {
	if len(names) == 0 {
		return table, nil
	}
	var kinds target.Kinds
	for _, name := range names {
		kind := table.Meant(name)
		if kind == nil {
			return nil, fmt.Errorf("--kind is %q; use crd, validating, mutating, apiservice, configmap, secret, or one that --extra-kind adds", name)
		}
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds, nil
}
