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
	flags.StringSliceVar(&f.kinds, "kind", nil, "Include only targets of these kinds: crd, validating, mutating, apiservice, configmap, secret, or their full names.")
	flags.StringVar(&f.name, "name", "", "Include only targets with this name. A * is a wildcard.")
	flags.StringVarP(&f.selector, "selector", "l", "", "Include only targets that match this label selector.")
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

// parseKinds returns the kinds that --kind names, or all kinds if it names none.
func parseKinds(known target.Kinds, names []string) (target.Kinds, error) {
	if len(names) == 0 {
		return known, nil
	}
	var kinds target.Kinds
	for _, name := range names {
		kind := known.Meant(name)
		if kind == nil {
			return nil, fmt.Errorf("--kind is %q; use crd, validating, mutating, apiservice, configmap, secret, or a kind that you add with --extra-kind", name)
		}
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds, nil
}
