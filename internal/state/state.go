// Package state has all that the controllers share: the injections, the targets,
// and each controller's results. It makes no request, and only tells subscribers of a change.
package state

import (
	"cagraft.dev/cagraft/api/v1alpha1"
	"cagraft.dev/cagraft/internal/conversion"
	"cagraft.dev/cagraft/internal/kube"
	"cagraft.dev/cagraft/internal/ownership"
	"cagraft.dev/cagraft/internal/target"
	"cagraft.dev/cagraft/internal/verify"
)

// State is made before any controller. Each field has one package that writes it, except the requests at the end.
type State struct {
	Kinds        target.Kinds
	Installation Installation

	// The watches write these.

	// Store also takes the reply to a write, as a watch event that has come early.
	*Store
	// Edits has each change to a CAInjection that leaves its spec as it is.
	Edits Topic[Change[Key, *kube.CachedInjection]]
	// Objects has each Secret, ConfigMap or Service that has changed.
	Objects Topic[kube.Ref]
	// LeaseRefusals has each admission webhook that the API server fails to call for the Lease.
	LeaseRefusals Topic[string]

	// The package sources writes this.

	// Readings has the latest reading of each injection's sources, of any generation.
	Readings Observable[Key, *Reading]

	// The package inject writes these.

	// Writes has, for each target, a result for each injection that wins a slot of it.
	Writes Observable[target.Ref, map[Key]Write]
	// Events is a queue of what was done to targets. An injection's next status takes its events out.
	Events Aggregator[Key]
	// Freed has each target that has lost a claim which blocked its upgrades.
	Freed Topic[*target.Target]

	// The package selfsigned writes this.

	// Certificates has a result for each injection with a selfSigned source.
	Certificates Observable[Key, Certificate]

	// The package servers writes these.

	// Servers has the latest probe of each address that a served slot calls.
	Servers Map[target.Address, *verify.Servers]
	// Probed has each injection for which a probe is news, or which waits for one.
	Probed Topic[Key]

	// The package guard writes these.

	// Saved tells how far each injection is in the stored InjectionTable, and SavedChanges tells of each change to that.
	Saved        Map[Key, Saved]
	SavedChanges Topic[Change[Key, Saved]]
	// Guards has a result for each kind that has a marked slot.
	Guards Observable[*target.Kind, Guard]
	// PolicyChanges tells that the API server may now act on other admission policies.
	PolicyChanges Topic[struct{}]

	// The package extrakind writes this.

	// Watches has the state of each optional kind.
	Watches Observable[*target.Kind, Watch]

	// The package status writes this.

	// Verdicts has the verdicts on the servers of each annotation, which has no status to hold them.
	Verdicts Observable[Key, []v1alpha1.ServerStatus]

	// The package storedversions writes this.

	// OldVersions has a finding for each CRD with an old stored version that an injection selects, or did.
	OldVersions Observable[target.Ref, *conversion.Finding]

	// The package migration writes these.

	// MigrationFailures says of a CRD why its last migration failed.
	MigrationFailures Observable[target.Ref, string]
	// Repaired has each deployer whose objects can be applied again.
	Repaired Topic[Repair]

	Requests
}

// Requests go against the main flow. Any controller may send them, and they hold no state.
type Requests struct {
	// Rereads asks for a later reading of an injection's sources, since another replica may know newer ones.
	Rereads Topic[Key]
	// Reprobes asks for a later look at a server that an injection waits for to change.
	Reprobes Topic[Caller]
	// Assessments asks for the finding on a CRD that an injection has just come to select.
	Assessments Topic[target.Ref]
	// StoredVerdicts asks the package status to begin from the verdicts of an earlier process.
	StoredVerdicts Topic[StoredVerdicts]
}

// StoredVerdicts are the verdicts on the servers of one annotation, as an InjectionTable holds them.
type StoredVerdicts struct {
	Key     Key
	Servers []v1alpha1.ServerStatus
}

// Installation is one deployment of cagraft.
type Installation struct {
	// Name is that of its table, and is in its marks: its namespace, and for a shard also a dot and a hash.
	Name string
	// Guard is set if its marks are to have the guard keep bundles.
	Guard bool
}

// Repair is that of the managedFields of a deployer's objects, which named a version that their CRD has lost.
type Repair struct {
	Deployer ownership.Origin
	CRD      target.Ref
}

// Caller is an injection, and an address that its slots call.
type Caller struct {
	Key     Key
	Address target.Address
}

// WatchStates returns a copy of Watches.
func (s *State) WatchStates() WatchStates {
	states := WatchStates{}
	for _, kind := range s.Kinds.Optional() {
		states[kind] = s.Watches.Get(kind)
	}
	return states
}
