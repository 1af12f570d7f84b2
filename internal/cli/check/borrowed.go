package check

import (
	"context"

	"cagraft.dev/cagraft/internal/target"
)

// settleBorrowed reports each claim that a crash has left in a deployer's entry, and releases it if asked to.
func (r *run) settleBorrowed(ctx context.Context) {
	for _, t := range r.borrowed {
		result, remedy := r.mend(t, "release the claim", "released the claim", func() error {
			_, err := r.Manager.Release(ctx, t)
			return err
		})
		f := finding(t, target.Slot{}, result, LeftoverClaim, remark{
			text: "cagraft wrote the bundle under the deployer's field manager and has not released that claim, so the next deploy would wipe the bundle; " + remedy,
		})
		f.Manager = t.Borrowed.Entry.Manager
		r.report.Findings = append(r.report.Findings, f)
	}
}
