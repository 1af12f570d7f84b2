package kit

import "cagraft.dev/cagraft/internal/target"

// Upgrade is a change in Git to one target.
type Upgrade struct {
	Name          string
	Kind          *target.Kind
	Before, After func(App) string
	// Kept is how many slots still have their bundle afterwards.
	Kept int
	// Blocked is set if an injector that applies and keeps its claim makes the
	// API server reject the change.
	Blocked bool
}

// Upgrades are the changes that releasing the claim lets through.
func Upgrades() []Upgrade {
	crd := func(a App) string { return a.Target(target.CRD) }
	upgrades := []Upgrade{
		{"CRD unchanged", target.CRD, crd, crd, 1, false},
		{"conversion dropped", target.CRD, crd, func(a App) string { return a.CRD("") }, 0, true},
		{"strategy None", target.CRD, crd, func(a App) string { return a.CRD("conversion: {strategy: None}") }, 0, true},
		{"url becomes service", target.CRD, func(a App) string { return a.CRD(a.Conversion(a.ViaURL("/convert"))) }, crd, 1, false},
	}
	for _, kind := range []*target.Kind{target.Validating, target.Mutating} {
		hooks := func(names ...string) func(App) string {
			return func(a App) string { return a.Webhooks(kind, names...) }
		}
		usual := hooks("a", "b", "c")
		upgrades = append(upgrades,
			Upgrade{kind.Name + " unchanged", kind, usual, usual, 3, false},
			Upgrade{kind.Name + " loses one webhook", kind, usual, hooks("a", "c"), 2, true},
			Upgrade{kind.Name + " has one renamed", kind, usual, hooks("a", "x", "c"), 2, true},
			Upgrade{kind.Name + " loses all webhooks", kind, usual, hooks(), 0, true},
			Upgrade{kind.Name + " is reordered", kind, usual, hooks("c", "a", "b"), 3, false},
		)
	}
	return upgrades
}

// APIServiceUpgrades are the changes that any bundle blocks, owned or not.
func APIServiceUpgrades() []Upgrade {
	usual := func(a App) string { return a.Target(target.APIService) }
	insecure := func(a App) string { return a.APIService(a.ViaService("") + ", insecureSkipTLSVerify: true") }
	return []Upgrade{
		{"APIService turns insecure", target.APIService, usual, insecure, 0, true},
		{"APIService turns local", target.APIService, usual, func(a App) string { return a.APIService("") }, 0, true},
	}
}
