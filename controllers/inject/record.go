package inject

import (
	"cagraft.dev/cagraft/internal/ssa"
	"cagraft.dev/cagraft/internal/state"
	"cagraft.dev/cagraft/internal/target"
)

// record notes in the ledger the slots of a plan that hold what they are to, before or after its write.
func (s *syncer) record(plan ssa.Plan, written bool) {
	if s.ref.Kind.Keyed {
		return // a key does not move, and its deployer may take it back as it is
	}
	s.State.Ledger.Edit(s.ref, func(records state.Records) {
		for _, d := range plan {
			record := state.Record{
				Injection: s.injection.Key, Server: d.Slot.Server(), Foreign: d.Foreign,
				Value: d.Slot.Value(), Overrode: d.Slot.OverriddenCAs().PEM(),
			}
			switch {
			case len(d.YieldTo) > 0:
				delete(records, d.Slot.Name)
			case d.Want.Empty():
			case d.Write.Empty():
				records[d.Slot.Name] = record
			case written:
				record.Value = d.Write.PEM()
				records[d.Slot.Name] = record
			}
		}
	})
}

func (r *Reconciler) ours(ref target.Ref) func(target.Slot) bool {
	return func(slot target.Slot) bool { return r.State.Ledger.Get(ref)[slot.Name].IsOurs(slot) }
}
