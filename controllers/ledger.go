package controllers

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
)

// failure is a write that went wrong.
type failure struct {
	err error
	at  time.Time
}

// ledger has what the target loop knows and the targets do not show.
type ledger struct {
	failures syncMap[target.Ref, map[client.ObjectKey]failure]
}

// record replaces a target's failures with those of its latest pass.
func (l *ledger) record(ref target.Ref, failures map[client.ObjectKey]failure) {
	if len(failures) == 0 {
		l.failures.delete(ref)
	} else {
		l.failures.set(ref, failures)
	}
}

// failureSince returns the injection's failure on a target, unless that is
// from before since.
func (l *ledger) failureSince(ref target.Ref, key client.ObjectKey, since time.Time) error {
	failures, _ := l.failures.get(ref)
	if f := failures[key]; f.at.After(since) {
		return f.err
	}
	return nil
}
