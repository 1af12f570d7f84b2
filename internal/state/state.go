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

// State is made before any controller. Each field has one writer.
type State struct {
	Kinds        target.Kinds
	Installation Installation

	// The watches write these.

	*Store
	// Edits has each change to a CAInjection that leaves its spec as it is.
	Edits Topic[Change[Key, *kube.CachedInjection]]
	// Objects has each Secret, ConfigMap or Service that has changed.
	Objects Topic[kube.Ref]
	// LeaseRefusals has each admission webhook that the API server fails to call for the Lease.
	LeaseRefusals Topic[string]

	// The controller sources writes this.

	// Readings has the latest resolved bundle of each injection, of any generation.
	Readings Observable[Key, *Reading]

	// The controller inject writes these.

	// Writes has, for each target, a result for each injection that wins a slot of it.
	Writes Observable[target.Ref, map[Key]Write]
	// Events has what was done to targets, until an injection's next status takes it.
	Events Aggregator[Key]
	// Freed has each target that has lost a claim which blocked its upgrades.
	Freed Topic[*target.Target]

	// The controllers selfsigned, servers, table, guard and extrakind write these.

	// Certificates has a result for each injection with a selfSigned source.
	Certificates Observable[Key, Certificate]
	// Servers has the latest probe of each address that a served slot calls.
	Servers Map[target.Address, *verify.Servers]
	// Probed has each injection for which a probe is news, or which waits for one.
	Probed Topic[Key]
	// Saved tells how far each injection is in the stored InjectionTable.
	Saved Observable[Key, Saved]
	// Guards has a result for each kind that has a marked slot.
	Guards Observable[*target.Kind, Guard]
	// Watches has the state of each optional kind.
	Watches Observable[*target.Kind, Watch]

	// The controllers policies and status write these.

	// PolicyChanges tells that the API server may now act on other admission policies.
	PolicyChanges Topic[struct{}]
	// Verdicts has those on the servers of each annotation, which has no status.
	Verdicts Observable[Key, []v1alpha1.ServerStatus]

	// The controller storedversions writes this.

	// OldVersions has a finding for each CRD with an old stored version that an injection selects, or did.
	OldVersions Observable[target.Ref, *conversion.Finding]

	// The controller migration writes these.

	// MigrationFailures says of a CRD why its last migration failed.
	MigrationFailures Observable[target.Ref, string]
	// Repaired has each deployer whose objects can be applied again.
	Repaired Topic[Repair]

	// Any controller may ask for these, which go against the flow.

	// Rereads asks for a later reading of an injection's sources, since another replica may know newer ones.
	Rereads Topic[Key]
	// Reprobes asks for a later look at a server that an injection waits for to change.
	Reprobes Topic[Caller]
	// Assessments asks for the finding on a CRD that an injection has just come to select.
	Assessments Topic[target.Ref]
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
